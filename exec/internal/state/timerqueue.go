package state

import "slices"

// timerQueue is a heap with four children to a parent. It looks at keys only for timers of one time and one group.
type timerQueue struct {
	heap  []queuedTimer
	keyOf func(handle) string
}

type queuedTimer struct {
	at    int64
	group uint32
	handle
}

func (q *timerQueue) before(a, b *queuedTimer) bool {
	switch {
	case a.at != b.at:
		return a.at < b.at
	case a.group != b.group:
		return a.group < b.group
	}
	return q.keyOf(a.handle) < q.keyOf(b.handle)
}

const children = 4

func (q *timerQueue) push(added queuedTimer) {
	q.heap = append(q.heap, added)
	heap, i := q.heap, len(q.heap)-1
	for ; i > 0 && q.before(&added, &heap[(i-1)/children]); i = (i - 1) / children {
		heap[i] = heap[(i-1)/children]
	}
	heap[i] = added
}

func (q *timerQueue) pop() queuedTimer {
	heap, n := q.heap, len(q.heap)-1
	first, last, i := heap[0], heap[n], 0
	for child := 1; child < n; child = children*i + 1 {
		for other, end := child+1, min(child+children, n); other < end; other++ {
			if q.before(&heap[other], &heap[child]) {
				child = other
			}
		}
		if !q.before(&heap[child], &last) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i], q.heap = last, heap[:n]
	return first
}

// keep leaves only some.
func (q *timerQueue) keep(stays func(queuedTimer) bool) {
	all := q.heap
	q.heap = all[:0]
	for _, timer := range all {
		if stays(timer) {
			q.push(timer)
		}
	}
	if len(q.heap) < cap(q.heap)/4 {
		q.heap = slices.Clone(q.heap)
	}
}

// about returns a timer with about that many before it, which it finds in a sample.
func (q *timerQueue) about(rank int) queuedTimer {
	stride := len(q.heap)/1024 + 1
	var sample []queuedTimer
	for i := 0; i < len(q.heap); i += stride {
		sample = append(sample, q.heap[i])
	}
	slices.SortFunc(sample, func(a, b queuedTimer) int {
		if q.before(&a, &b) {
			return -1
		} else if q.before(&b, &a) {
			return 1
		}
		return 0
	})
	return sample[rank/stride]
}
