package engine

import (
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/route"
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
	// special means that the run's tuples need more than advance gives them.
	special bool
	// back means that the batch has come round a cycle.
	back bool
	// The input under way is data[start:end], and its edge id is that of seed.
	data       string
	start, end int
	seed       uint64
}

// process handles one batch, and returns its credit.
func (x *executor) process(d delivery) {
	x.look()
	began, count := x.now, d.batch.Count // if this goroutine hangs, a successor gives the batch back
	if x.attendWatchers(); len(x.component.Inputs) > 1 {
		x.countInputs(d.batch)
	}
	if x.engine.transactional {
		x.worked, x.inBytes = true, x.inBytes+len(d.batch.Data)
		if len(x.component.States) > 0 {
			x.attendTransaction()
			x.fetchFor(d.batch)
		}
	}
	x.cursor = cursor{runs: d.batch.Runs, data: d.batch.Data, seed: d.batch.Seed, roots: x.roots[:0], back: d.back}
	for range d.skip {
		if x.left == 0 {
			x.readRun()
		}
		x.step()
	}
	for !x.stopping() && (x.left > 0 || x.nextRun < len(x.runs)) {
		if x.beat != x.engine.pulse.beats.Load() {
			x.attendBolts()
			began += x.yield() // were that charged to the tuples, busy cores would shrink the batches, and so grow busier
		}
		x.beat = x.engine.pulse.watch()
		if x.left == 0 {
			x.readRun()
		}
		x.anchor(x.roots)
		if x.special || x.now >= x.nextSample {
			x.processClosely()
		} else if t, err := x.advance(); t != nil {
			t.conclude(err)
		}
		x.anchor(nil)
	}
	x.data = ""
	x.look()
	if d.back { // charged to the tuples that enter, whose windows then allow for all that they breed
		x.meter.Charge(x.now - began)
	} else {
		x.meter.Add(count, x.now-began)
	}
	x.release(d, x.meter.Cost())
}

// advance processes tuples until the batch ends, the pulse beats or a run is special. At a tuple that
// needs more than an ack it returns the task, to conclude. This is the loop that every tuple passes through.
func (x *executor) advance() (t *Task, err error) {
	defer caught(&err)
	beats := &x.engine.pulse.beats
	for {
		t = x.own[int(x.route.To)-x.First]
		t.begin()
		process := t.instance.Process[x.route.Input]
		for x.left > 0 {
			if x.stepShort() {
				x.stepWide()
			}
			if err := process(x.data[x.start:x.end]); err != nil {
				return t, err
			}
			if !t.unusual {
				x.xor ^= tuple.Edge(x.seed)
				t.counts.Acked++
			} else if t.refused == nil && len(t.failing) == 0 && t.input != (Held{}) {
				t.unusual, t.input = false, Held{}
			} else {
				return t, nil
			}
			if beats.Load() != x.beat {
				t.processing = false
				return nil, nil
			}
			if x.left == 0 && x.nextRun < len(x.runs) {
				x.slideToLikeRun()
			}
		}
		if t.processing = false; x.nextRun == len(x.runs) {
			return nil, nil
		}
		x.bank()
		x.readRun()
		if x.anchors, x.epoch = x.roots, x.epoch+1; x.special {
			return nil, nil
		}
	}
}

// slideToLikeRun starts the next run if it differs from this one only in its tree's sequence, as most do.
func (x *executor) slideToLikeRun() {
	run := &x.runs[x.nextRun]
	if len(x.roots) != 1 || run.Source != x.roots[0].Source || run.Route != x.route || run.Count == 0 {
		return
	}
	x.acks.Ack(x.roots[0], x.xor)
	x.roots[0].Sequence, x.left, x.xor = run.Sequence, int(run.Count), 0
	x.runIndex.Store(int32(x.nextRun))
	x.nextRun, x.epoch = x.nextRun+1, x.epoch+1
}

// step moves to the run's next tuple, and returns it.
func (c *cursor) step() string {
	if c.stepShort() {
		c.stepWide()
	}
	return c.data[c.start:c.end]
}

// stepShort takes the tuple's size to be one byte, and reports whether stepWide must put that right.
func (c *cursor) stepShort() (wide bool) {
	size := int(c.data[c.end])
	c.start, c.end, c.seed, c.left = c.end+1, c.end+1+size, tuple.NextSeed(c.seed), c.left-1
	return size >= 0x80
}

func (c *cursor) stepWide() {
	size, width := tuple.Uvarint(c.data[c.start-1:])
	c.start += width - 1
	c.end = c.start + int(size)
}

func (x *executor) readRun() {
	x.runIndex.Store(int32(x.nextRun))
	x.roots, x.special = x.roots[:0], x.observed || x.engine.Box.Watching() || len(x.suspects) > 0
	for x.left == 0 {
		run := &x.runs[x.nextRun]
		x.nextRun++
		if run.Source != 0 {
			x.roots = append(x.roots, run.Root)
		}
		x.left, x.route = int(run.Count), run.Route
		x.special = x.special || run.Mark()&acker.Alone != 0 || run.Source == route.TraceSource
	}
	if x.special = x.special || !x.Has(int(x.route.To)); x.cycle != nil {
		x.countLap()
	}
}

// begin marks the start of a call of Process.
func (t *Task) begin() {
	if t.processing = true; t.fedAt == 0 {
		t.fedAt = t.x.now
	}
}

// encodedInput returns the input under way.
func (t *Task) encodedInput() string {
	if t.fused != nil {
		return t.fused.encodedInput()
	}
	return t.x.data[t.x.start:t.x.end]
}

func (t *Task) inputRoute() tuple.Route {
	if t.fused != nil {
		return t.fused.route
	}
	return t.x.route
}

// callProcess gives the input under way to the bolt, in its encoded form.
func (t *Task) callProcess() (err error) {
	defer caught(&err)
	return t.instance.Process[t.inputRoute().Input](t.encodedInput())
}

// conclude settles the input under way, given what Process returned.
func (t *Task) conclude(err error) {
	err = t.persist(t.unlessSpoiling(err), func() error {
		if t.inputSettled() {
			return nil
		}
		t.holds.release(t.input)
		t.input, t.refused = Held{}, nil
		return t.unlessSpoiling(t.callProcess())
	})
	verdict := err
	if err == nil && t.refused != nil {
		verdict = t.refused
	}
	if verdict != nil || t.input == (Held{}) {
		t.Settle(verdict, []Held{t.Hold()})
	}
	t.unusual, t.input, t.refused, t.processing = false, Held{}, nil, false
	t.judgeFailures()
	t.recoverBolt(err)
}

// spoilingError is an outage that must not be waited out in place.
type spoilingError struct{ error }

// unlessSpoiling lets Process be called again in a transaction only if the call is known to have changed nothing.
// Otherwise the attempt is rolled back, and in the next the input is watched.
func (t *Task) unlessSpoiling(err error) error {
	if t.x.engine.transactional && is[*UnavailableError](err) && (!t.watched || t.effects() != t.effectsBefore) {
		return spoilingError{err}
	}
	return err
}

// Input says where the input under way came from.
func (t *Task) Input() tuple.Source {
	if !t.processing {
		return tuple.Source{}
	}
	in := &t.component.Inputs[t.inputRoute().Input]
	return tuple.Source{Component: in.From, Stream: in.Stream, Task: t.Sender()}
}

// Sender returns the task that emitted the input under way.
func (t *Task) Sender() int { return int(t.inputRoute().From) }
