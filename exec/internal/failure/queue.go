package failure

import (
	"iter"
	"math"
	"slices"
	"sort"
	"time"
)

// A task looks for a tuple that passes among stepEntries or stepBytes of input at once. In an outage it looks that much further
// at each of its slow retries, up to MaxQueueBytes. Without that bound a real outage would copy all of a source into state.
const (
	stepEntries, stepBytes = 10_000, 8 << 20
	MaxQueueBytes          = 64 << 20
	quickRounds            = 3
)

// Queue holds a task's inputs from the first that failed, in order, so that none is overtaken.
//
// Later inputs are still tried, since only one that passes tells bad tuples from an outage. What they emit waits in the queue
// behind those that failed. One whose key has an entry already is only probed: tried, and then undone.
type Queue[T any] struct {
	MaxAttempts int
	// Pipelines allows Join.
	Pipelines bool
	pipeline  pipeline[T]

	entries []*Entry[T]
	byKey   map[string]int
	bytes   int
	// failing counts the entries that have failed, and passing those that have passed or whose probe has.
	failing, passing int
	// The next try that no pass has asked for is due then. Rounds counts those in a row, and turn and probed say where among the entries they have got to.
	due          time.Duration
	rounds       int
	turn, probed int
	// These are its size when it last looked further.
	lookedEntries, lookedBytes int
}

// Entry is an input, or only output that waits its turn.
type Entry[T any] struct {
	Value T
	// Attempts counts its failures, and Err is the last.
	Attempts int
	Err      error
	// Solitary means that it must always be tried alone.
	Solitary bool

	place          uint64
	key            string
	bytes          int
	state          state
	failed, passed bool
}

type state uint8

const (
	waiting state = iota
	trying
	joined
	probing
	finished
)

// Action is what the owner of a queue must do with an entry.
type Action uint8

// The actions.
const (
	// Wait means that there is nothing to do for now.
	Wait Action = iota
	// Try, Join and Probe are followed, sooner or later, by Passed, Failed or Finished. Only Join may share the bolt with other inputs,
	// and what a probe does must be undone.
	Try
	Join
	Probe
	// SetAside is followed by Finished.
	SetAside
	// Release takes the entry out of the queue, so that its output can go.
	Release
)

// Empty reports whether inputs may take their usual way.
func (q *Queue[T]) Empty() bool { return len(q.entries) == 0 }

// Full reports whether the task must take no more input.
func (q *Queue[T]) Full() bool {
	return len(q.entries) >= q.lookedEntries+stepEntries || q.bytes >= min(q.lookedBytes+stepBytes, MaxQueueBytes)
}

// Len counts its entries.
func (q *Queue[T]) Len() int { return len(q.entries) }

// Bytes is about the memory of its entries.
func (q *Queue[T]) Bytes() int { return q.bytes }

// Outage reports whether many inputs have failed, and none has passed.
func (q *Queue[T]) Outage() bool { return q.passing == 0 && isOutage(q.failing, false) }

// Overtaken reports whether an input has passed behind a head that has been tried.
func (q *Queue[T]) Overtaken() bool {
	return q.passing > 0 && (q.entries[0].failed || q.entries[0].state == finished)
}

// Holds reports whether an input with a key must wait untried. The empty key is none.
func (q *Queue[T]) Holds(key string) bool { return q.byKey[key] > 0 }

// Precedes reports whether some entry comes before an input with that place.
func (q *Queue[T]) Precedes(place uint64) bool { return !q.Empty() && q.entries[0].place <= place }

// indexFor returns where an entry with that place would go.
func (q *Queue[T]) indexFor(place uint64) int {
	return sort.Search(len(q.entries), func(i int) bool { return q.entries[i].place > place })
}

// Add takes an input that has yet to be tried. Failed may follow at once. Places rise in the order in which inputs came,
// so one that was held for a while goes ahead of those that were queued meanwhile.
func (q *Queue[T]) Add(place uint64, value T, key string, bytes int) *Entry[T] {
	e, at := &Entry[T]{Value: value, place: place, key: key}, q.indexFor(place)
	q.entries, q.probed = slices.Insert(q.entries, at, e), min(q.probed, at)
	q.pipeline.ready, q.pipeline.stale = nil, true // it may come before one with its key
	if key != "" {
		if q.byKey == nil {
			q.byKey = map[string]int{}
		}
		q.byKey[key]++
	}
	q.Grow(e, bytes)
	return e
}

// Output returns the entry for the output of an input that is not in the queue.
func (q *Queue[T]) Output(place uint64) *Entry[T] {
	if last := q.indexFor(place) - 1; last >= 0 && q.entries[last].state == finished {
		return q.entries[last]
	}
	e := q.Add(place, *new(T), "", 0)
	e.state = finished
	return e
}

// Grow counts more memory for an entry.
func (q *Queue[T]) Grow(e *Entry[T], bytes int) { e.bytes, q.bytes = e.bytes+bytes, q.bytes+bytes }

// Failed notes a failure. One that was no fault of the entry's has no error.
func (q *Queue[T]) Failed(e *Entry[T], err error, now time.Duration) {
	wasProbe := e.state == probing
	q.leave(e)
	if e.state = waiting; err == nil {
		return
	}
	if !e.failed {
		e.failed, q.failing = true, q.failing+1
	}
	if e.Err = err; !wasProbe {
		e.Attempts++
	}
	if e == q.entries[0] || q.Outage() {
		q.due = max(q.due, now+retryPause(q.rounds, SlowestRetry))
	}
}

// Passed notes that the bolt has taken an entry's input. That shows that it is in no outage.
func (q *Queue[T]) Passed(e *Entry[T]) {
	if !e.passed {
		e.passed, q.passing = true, q.passing+1
	}
	q.due, q.rounds, q.turn, q.pipeline.passedAt = 0, 0, 0, max(q.pipeline.passedAt, e.place)
	if e.state == probing {
		e.state = waiting
	} else {
		q.Finished(e)
	}
}

// Finished notes that an entry's input has been set aside.
func (q *Queue[T]) Finished(e *Entry[T]) {
	if q.leave(e); q.byKey[e.key] > 1 {
		q.byKey[e.key]--
	} else {
		delete(q.byKey, e.key)
	}
	if e.state, e.key = finished, ""; e.failed {
		e.failed, q.failing = false, q.failing-1
	}
}

// Next says what to do. Ended means that no later input will come. With Wait, it returns when to ask again.
func (q *Queue[T]) Next(now time.Duration, ended bool) (_ *Entry[T], _ Action, until time.Duration) {
	if q.Empty() {
		return nil, Wait, math.MaxInt64
	}
	head := q.entries[0]
	switch settled := ended || q.passing > 0; {
	case head.state == finished:
		return q.pop(), Release, 0
	case head.state == joined:
		if e := q.nextToJoin(); e != nil {
			return q.join(e), Join, 0
		}
		return nil, Wait, math.MaxInt64
	case q.mayJoin(head):
		return q.join(head), Join, 0
	case head.state != waiting || q.pipeline.out > 0:
		return nil, Wait, math.MaxInt64
	case head.Attempts >= q.MaxAttempts && (settled || !q.Outage() && !q.hasProbe()):
		return head, SetAside, 0
	case settled || head.Attempts == 0:
		return start(head, trying), Try, 0
	case q.hasProbe() && q.entries[q.probed].key == "":
		return start(q.entries[q.probed], trying), Try, 0
	case q.hasProbe():
		return start(q.entries[q.probed], probing), Probe, 0
	case now < q.due:
		return nil, Wait, q.due
	}
	if q.rounds++; !q.Outage() {
		return start(head, trying), Try, 0
	}
	if q.rounds > quickRounds {
		q.lookedEntries, q.lookedBytes = len(q.entries), q.bytes
	}
	return q.nextInOutage(now)
}

// hasProbe moves probed to the first entry behind the head that has never been tried.
func (q *Queue[T]) hasProbe() bool {
	for q.probed = max(q.probed, 1); q.probed < len(q.entries); q.probed++ {
		if e := q.entries[q.probed]; e.state == waiting && !e.failed && !e.passed {
			return true
		}
	}
	return false
}

// nextInOutage takes the failed entries in turn, since the first may be bad besides. These tries use up no last attempt.
func (q *Queue[T]) nextInOutage(now time.Duration) (*Entry[T], Action, time.Duration) {
	for range q.entries {
		i := q.turn % len(q.entries)
		if q.turn = i + 1; q.entries[i].state != waiting {
			continue
		}
		e := q.entries[i]
		if e.Attempts = min(e.Attempts, 1); i > 0 && e.key != "" {
			return start(e, probing), Probe, 0
		}
		e.Attempts = 0
		return start(e, trying), Try, 0
	}
	return nil, Wait, now + SlowestRetry
}

func start[T any](e *Entry[T], s state) *Entry[T] {
	e.state = s
	return e
}

func (q *Queue[T]) pop() *Entry[T] {
	e := q.entries[0]
	q.entries[0], q.entries, q.bytes, q.probed = nil, q.entries[1:], q.bytes-e.bytes, max(q.probed-1, 0)
	q.lookedEntries, q.lookedBytes = max(q.lookedEntries-1, 0), max(q.lookedBytes-e.bytes, 0)
	if e.passed {
		q.passing--
	}
	if q.Empty() {
		q.due, q.rounds, q.turn = 0, 0, 0
	}
	return e
}

// All yields the entries in order.
func (q *Queue[T]) All() iter.Seq[*Entry[T]] {
	return func(yield func(*Entry[T]) bool) {
		for _, e := range q.entries {
			if !yield(e) {
				return
			}
		}
	}
}

// Waits reports whether an entry's input has yet to pass or be set aside.
func (e *Entry[T]) Waits() bool { return e.state != finished }

// Probing reports whether what the entry's input is doing must be undone.
func (e *Entry[T]) Probing() bool { return e.state == probing }
