package scheduler

import "container/heap"

// queue keeps items with the least one first. The order must be total, or plans would vary.
type queue[T any] struct {
	items   []T
	compare func(a, b T) int
}

func newQueue[T any](items []T, compare func(a, b T) int) *queue[T] {
	q := &queue[T]{items, compare}
	heap.Init(q)
	return q
}

func (q *queue[T]) first() T      { return q.items[0] }
func (q *queue[T]) firstChanged() { heap.Fix(q, 0) }
func (q *queue[T]) dropFirst()    { heap.Pop(q) }

func (q *queue[T]) Len() int           { return len(q.items) }
func (q *queue[T]) Less(i, j int) bool { return q.compare(q.items[i], q.items[j]) < 0 }
func (q *queue[T]) Swap(i, j int)      { q.items[i], q.items[j] = q.items[j], q.items[i] }
func (q *queue[T]) Push(item any)      { q.items = append(q.items, item.(T)) }

func (q *queue[T]) Pop() any {
	last := q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	return last
}
