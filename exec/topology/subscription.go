package topology

import (
	"iter"
	"maps"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/subscribe"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// Subscription is a state spout with a grouping: an Input of any type.
type Subscription interface{ share(subscriber *node) }

// Subscribes gives each task of a spout or bolt its share of state spouts' records. It must read each, from Open,
// with Watch or Follow. A task does nothing else until it has all of its share.
func (c *Component[I, O]) Subscribes(subscriptions ...Subscription) *Component[I, O] {
	for _, s := range subscriptions {
		s.share(c.node)
	}
	return c
}

func (in Input[T]) share(subscriber *node) {
	if !in.fits(subscriber) {
		return
	}
	var sharer func(*task.Task, []int) task.Grouper
	if in.grouping == conf.Custom {
		sharer = in.grouper
	}
	subscriber.code.Sharers = append(subscriber.code.Sharers, sharer)
	subscriber.description.Subscriptions = append(subscriber.description.Subscriptions, in.description())
}

// Follower is an object of your own that keeps a task's share. It is called on the task's goroutine, between other calls.
type Follower[T any] interface {
	// Add adds a record, or replaces the one with that id.
	Add(id string, record T)
	Remove(id string)
}

// Follow has an object told of the task's share of a state spout, and of each change. Call it in Open.
// T is Tuple, or a struct with some of the records' fields. A record that does not fit it is removed, and the task shows why.
func Follow[T any](task *Task, spout string, follower Follower[T]) error {
	var decoder tuple.Decoder[T]
	_, dynamic := any(new(T)).(*Tuple)
	fields, err := subscribe.Follow(task.task, spout, func(id string, t Tuple, removed bool) (err error) {
		var record T
		if dynamic {
			record = any(t).(T)
		} else if !removed {
			err = decoder.Decode(t.Encoded(), &record)
		}
		if removed || err != nil {
			follower.Remove(id)
		} else {
			follower.Add(id, record)
		}
		return err
	})
	if err == nil && !dynamic {
		decoder, err = tuple.NewDecoder[T](spout, fields)
	}
	return err
}

// View is a task's share of a state spout's records. Use it only on the task's goroutine, where it changes only between calls.
type View[T any] struct {
	records   map[string]T
	callbacks []func(id string, old, now *T)
}

// Watch returns a view that is full by the time that anything but Open is called. Call it in Open.
func Watch[T any](task *Task, spout string) (*View[T], error) {
	v := &View[T]{records: map[string]T{}}
	return v, Follow[T](task, spout, viewWriter[T]{v})
}

// Get returns the record with that id.
func (v *View[T]) Get(id string) (record T, found bool) {
	record, found = v.records[id]
	return record, found
}

// Len returns how many records there are.
func (v *View[T]) Len() int { return len(v.records) }

// All returns the ids and records, in no order.
func (v *View[T]) All() iter.Seq2[string, T] { return maps.All(v.records) }

// OnChange has a function called after each change, the first records included. Old is nil for a new record, and now for one
// that is removed. To emit because of a change, note it and call Task.Wake.
func (v *View[T]) OnChange(callback func(id string, old, now *T)) {
	v.callbacks = append(v.callbacks, callback)
}

type viewWriter[T any] struct{ *View[T] }

func (w viewWriter[T]) Add(id string, record T) { w.change(id, &record) }
func (w viewWriter[T]) Remove(id string)        { w.change(id, nil) }

func (w viewWriter[T]) change(id string, now *T) {
	var old *T
	if record, had := w.records[id]; had {
		old = &record
	}
	if now != nil {
		w.records[id] = *now
	} else if delete(w.records, id); old == nil {
		return
	}
	for _, callback := range w.callbacks {
		callback(id, old, now)
	}
}

// Index finds the records of a view by something other than their ids.
type Index[K comparable, T any] struct{ byKey map[K]map[string]T }

// IndexBy returns an index that follows the view.
func IndexBy[K comparable, T any](v *View[T], key func(T) K) *Index[K, T] {
	index := &Index[K, T]{byKey: map[K]map[string]T{}}
	follow := func(id string, old, now *T) {
		if old != nil {
			if delete(index.byKey[key(*old)], id); len(index.byKey[key(*old)]) == 0 {
				delete(index.byKey, key(*old))
			}
		}
		if now != nil {
			if index.byKey[key(*now)] == nil {
				index.byKey[key(*now)] = map[string]T{}
			}
			index.byKey[key(*now)][id] = *now
		}
	}
	for id, record := range v.records {
		follow(id, nil, &record)
	}
	v.OnChange(follow)
	return index
}

// Count returns how many records have a key.
func (i *Index[K, T]) Count(key K) int { return len(i.byKey[key]) }

// Get returns the ids and records that have a key, in no order.
func (i *Index[K, T]) Get(key K) iter.Seq2[string, T] { return maps.All(i.byKey[key]) }
