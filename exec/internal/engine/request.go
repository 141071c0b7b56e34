package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
	"github.com/gale/gale/exec/tuple"
)

// requests is a bolt's side of them. It belongs to the task, so one request's panic costs the others nothing.
type requests struct {
	memory   map[tuple.Root]*requestMemory
	forgetAt time.Duration
	// completing is set in Complete, until it is held.
	completing *completion
}

type requestMemory struct {
	values []any
	since  time.Duration
}

// completion tells a task that a request has no tuple left. It is itself part of the tree, with an edge id.
type completion struct {
	Request tuple.Root `json:"request"`
	Edge    uint64     `json:"edge"`
	Round   int        `json:"round,omitempty"`
}

var errNoRequest = errors.New("the tuple did not come of a request: no function's tuple is among its anchors")

// onlyRequests reports whether a tuple is in some trees, all of which are requests.
func onlyRequests(roots []tuple.Root) bool {
	return slices.ContainsFunc(roots, acker.IsRequest) &&
		!slices.ContainsFunc(roots, func(r tuple.Root) bool { return !acker.IsRequest(r) && !route.IsMark(r) })
}

// Request returns the request under way, in Process or Complete.
func (t *Task) Request() (request tuple.Root, ok bool) {
	if i := slices.IndexFunc(t.x.anchors, acker.IsRequest); i >= 0 {
		return t.x.anchors[i], true
	}
	return request, false
}

// Reply answers the requests under way. An input that came of none is set aside.
func (t *Task) Reply(answer string) {
	if _, ok := t.Request(); !ok && !t.processing {
		panic(errors.New("there is no request to answer outside Process and Complete"))
	} else if !ok {
		t.unusual, t.refused = true, &RejectError{errNoRequest}
	} else if len(answer) > control.MaxRequest {
		t.failRequests(t.x.anchors, fmt.Errorf("the answer is over the limit of %d MiB", control.MaxRequest>>20))
		return
	}
	for _, root := range t.x.anchors {
		if acker.IsRequest(root) {
			t.x.acks.Note(acker.Note{Root: root, Kind: acker.Replied, Reply: answer})
		}
	}
}

// RequestMemory returns what the task keeps for the request under way.
func (t *Task) RequestMemory() *[]any {
	request, ok := t.Request()
	if !ok {
		panic(errNoRequest)
	}
	m := t.memory[request]
	if m == nil {
		if t.forgetRequests(); t.memory == nil {
			t.memory = map[tuple.Root]*requestMemory{}
		}
		m = &requestMemory{since: t.x.now}
		t.memory[request] = m
		t.x.acks.Note(acker.Note{Root: request, Kind: acker.Keeps, Task: t.id})
	}
	return &m.values
}

// forgetRequests frees the memory of those whose spout was lost, and returns when to look again. None outlives the time-out.
func (t *Task) forgetRequests() time.Duration {
	if len(t.memory) == 0 {
		return never
	}
	if now, timeout := t.x.now, t.settings.Timeout; now >= t.forgetAt {
		t.forgetAt = now + timeout
		for request, m := range t.memory {
			if now-m.since > 2*timeout {
				t.forget(request)
			}
		}
	}
	return t.forgetAt
}

func (t *Task) forget(request tuple.Root) {
	if m := t.memory[request]; m != nil {
		delete(t.memory, request)
		for _, value := range m.values {
			if forgetter, ok := value.(interface{ Forget() }); ok {
				if err := guarded(func() error { forgetter.Forget(); return nil }); err != nil {
					t.noteError(err)
				}
			}
		}
	}
}

// HoldCompletion makes the call of Complete an input that is held. It has no sender, and no values.
func (t *Task) HoldCompletion() Held {
	held, h := t.holds.add()
	*h = hold{serial: h.serial, roots: []tuple.Root{t.completing.Request}, edge: t.completing.Edge, since: t.x.now - t.x.stalled}
	t.completing = nil
	return held
}

func (h *hold) isCompletion() bool { return h.route.From == 0 }

func (t *Task) complete(c completion) {
	x := t.x
	if !t.opened {
		return // the executor is stopping, which fails the request
	}
	x.worked = x.engine.transactional
	x.anchor([]tuple.Root{c.Request})
	emitted := t.counts.Emitted
	t.completing = &c
	err := guarded(func() error { return t.instance.Complete(c.Round) })
	if err == nil && t.completing != nil {
		if x.xor ^= c.Edge; t.counts.Emitted != emitted {
			x.acks.Note(acker.Note{Root: c.Request, Kind: acker.Emitted})
		}
	} else if err != nil && !x.stopping() {
		t.noteError(err)
		t.failRequests(x.anchors, err)
	}
	t.completing = nil
	x.anchor(nil)
	t.judgeFailures()
	t.recoverBolt(err)
	x.look()
}

// failRequests gives the callers an error. It leaves an edge id unmatched, so that no ack can complete the tree first.
func (t *Task) failRequests(roots []tuple.Root, err error) {
	for _, root := range roots {
		if acker.IsRequest(root) {
			t.x.acks.Ack(root, rand.Uint64())
			t.x.acks.Fail(root, acker.Cause{Blame: acker.OnTuple, Component: t.component.ID, Message: clipped(err.Error())})
		}
	}
}

// failRequestsAmong returns the failures that are left to judge. A request's are no attempts, and say nothing of the task's health.
func (t *Task) failRequestsAmong(failures []failure, reason acker.Reason) []failure {
	return slices.DeleteFunc(failures, func(f failure) bool {
		if t.x.stopping() || !onlyRequests(f.roots) {
			return false
		}
		t.fail(&f.hold, reason, acker.OnTuple, f.err)
		return true
	})
}
