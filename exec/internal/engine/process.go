package engine

import (
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// cursor is an executor's place in the batch that it is processing.
type cursor struct {
	// runs[nextRun:] are still to come; left counts the tuples that remain of the one before.
	runs    []tuple.Run
	nextRun int
	left    int
	route   tuple.Route
	roots   []tuple.Root
	// The input under way is data[start:end], and inputEdge its edge id.
	data       string
	start, end int
	seed       uint64
	inputEdge  uint64
}

// process handles one batch, and returns its credit.
func (x *executor) process(d delivery) {
	x.look()
	began := x.now
	x.cursor = cursor{runs: d.batch.Runs, data: d.batch.Data, seed: d.batch.Seed, roots: x.roots[:0]}
	for !x.stopping() && (x.left > 0 || x.nextRun < len(x.runs)) {
		if x.beat != x.engine.pulse.beats.Load() {
			x.attendBolts()
		}
		x.beat = x.engine.pulse.watch()
		if err := x.advance(); x.processing != nil {
			x.conclude(x.processing, err)
		}
		x.anchor(nil)
	}
	x.data = ""
	x.look()
	x.release(d, x.meter.Add(d.batch.Count, x.now-began))
}

// advance processes tuples until the batch ends or the pulse beats. It also returns, with x.processing set,
// at a tuple that needs more than an ack. This is the loop that every tuple passes through.
func (x *executor) advance() (err error) {
	defer caught(&err)
	beats := &x.engine.pulse.beats
	for x.left > 0 || x.nextRun < len(x.runs) {
		x.anchor(nil)
		if x.left == 0 {
			x.readRun()
		}
		x.anchors = x.roots
		t := x.tasks[int(x.route.To)-x.First]
		if t.fedAt == 0 {
			t.fedAt = x.now
		}
		process := t.instance.Process[x.route.Input]
		x.processing = t
		for x.left > 0 {
			size, width := uint64(x.data[x.end]), 1
			if size >= 0x80 {
				size, width = tuple.Uvarint(x.data[x.end:])
			}
			x.start = x.end + width
			x.end = x.start + int(size)
			x.seed, x.inputEdge = tuple.NextEdge(x.seed)
			x.left--
			if err := process(x.data[x.start:x.end]); err != nil || t.debug {
				return err
			}
			if !t.unusual {
				x.xor ^= x.inputEdge
				t.counts.Acked++
			} else if t.refused == nil {
				t.unusual, t.input = false, Held{}
			} else {
				return nil
			}
			if beats.Load() != x.beat {
				x.processing = nil
				return nil
			}
		}
	}
	x.processing = nil
	return nil
}

func (x *executor) readRun() {
	x.runIndex.Store(int32(x.nextRun))
	x.roots = x.roots[:0]
	for x.left == 0 {
		run := &x.runs[x.nextRun]
		x.nextRun++
		if run.Source != 0 {
			x.roots = append(x.roots, run.Root)
		}
		x.left, x.route = int(run.Count), run.Route
	}
}

// conclude settles the input under way, given what Process returned.
func (x *executor) conclude(t *Task, err error) {
	err = t.persist(err, func() error {
		if t.inputSettled() {
			return nil
		}
		t.holds.release(t.input)
		t.input, t.refused = Held{}, nil
		return t.instance.Process[x.route.Input](x.data[x.start:x.end])
	})
	verdict := err
	if err == nil && t.refused != nil {
		verdict = t.refused
	}
	if verdict != nil || t.input == (Held{}) {
		t.Settle(verdict, []Held{t.Hold()})
	}
	t.unusual, t.input, t.refused, x.processing = false, Held{}, nil, nil
	x.anchor(nil)
	if is[*panicError](err) {
		t.Settle(err, t.holds.all())
		t.restartAfter(err)
	}
}

// Input says where the input under way came from.
func (t *Task) Input() tuple.Source {
	if t.x.processing != t {
		return tuple.Source{}
	}
	in := &t.x.component.Inputs[t.x.route.Input]
	return tuple.Source{Component: in.From, Stream: in.Stream, Task: t.Sender()}
}

// Sender returns the task that emitted the input under way.
func (t *Task) Sender() int { return int(t.x.route.From) }

// fail tells the ackers that a held input has failed.
func (t *Task) fail(h *hold, reason acker.Reason, err error) {
	t.counts.Failed++
	cause := acker.Cause{Reason: reason, Component: t.x.component.ID, Message: clipped(err.Error())}
	for _, root := range h.roots {
		t.x.acks.Fail(root, cause)
	}
	if t.debug {
		t.log.Info("fail", "tuple", t.tupleOf(h).String(), "cause", cause.Message)
	}
}

// ack tells the ackers that a held input is done.
func (x *executor) ack(h *hold) {
	x.bank()
	for _, root := range h.roots {
		x.acks.Ack(root, h.edge)
	}
}
