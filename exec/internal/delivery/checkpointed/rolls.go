package checkpointed

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

// mostHeld bytes make a roll due. One roll can then fill while the last is written.
const mostHeld = MaxOwed / 2

// rolls holds a roller's output, which stays stored until many transactions' worth is written at once.
// Where one roll ends is not stored: after a failure all that is held is due, and the roller's mark says what has been written.
type rolls struct {
	// held is oldest first, and size is that of its data.
	held []output
	size int
	// ends has the last transaction of each roll that is due. Open is the size of the roll after those, which began at since.
	ends  []uint64
	open  int
	since time.Duration
	// The first writing of held are with a goroutine, which answers on written.
	writing int
	written chan error
	// failures counts those in a row.
	failures int
	retryAt  time.Duration
}

func (r *rolls) hold(o output) { r.held, r.size = append(r.held, o), r.size+len(o.data) }

func (r *rolls) endAt(number uint64) { r.ends, r.open = append(r.ends, number), 0 }

// due returns the outputs to write next: those of one run and part, in every roll whose end has committed.
func (r *rolls) due(settled uint64) (indexes []int) {
	var through uint64
	for _, end := range r.ends {
		if end <= settled {
			through = end
		}
	}
	for i := 0; i < len(r.held) && r.held[i].Number <= through; i++ {
		if r.held[i].Run == r.held[0].Run && r.held[i].Part == r.held[0].Part {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// gather takes a roller's part of the transaction, and ends the roll if it is time.
// While spouts are held back it waits for the tuples in flight, so that a drain makes one roll.
func (os *outputs) gather(ended bool) {
	p, r := os.part, &os.rolls
	_ = p.Call(func() error {
		data := p.Instance.Roller.Gathered(r.open == 0)
		if r.open == 0 {
			r.since = p.x.Now
		}
		os.add(outputHeld, data)
		r.open += len(data)
		drained := len(data) == 0 && !p.x.Shared.Active.Load()
		resent := len(p.receipts.keys) > p.receipts.sealed // whoever resends waits for the outcome
		if r.open > 0 && (ended || drained || resent || r.open >= mostHeld || p.Instance.Roller.Due(p.x.Now-r.since)) {
			r.endAt(p.x.number)
		}
		return nil
	})
}

// roll writes what is due beside the task, which waits only while too much is held.
func (os *outputs) roll(settled uint64) {
	p, x, r := os.part, os.part.x, &os.rolls
	for len(r.ends) > 0 && p.Opened() && !p.Doomed() {
		select {
		case err := <-r.written:
			os.rolled(err)
		default:
		}
		until := never
		if r.writing == 0 && x.Now < r.retryAt {
			until = r.retryAt
		} else if r.writing == 0 && !os.startRoll(r.due(settled)) {
			return
		}
		if r.size <= MaxOwed || !x.Wait(until, dataflow.HeldBack) {
			return
		}
	}
}

func (os *outputs) startRoll(indexes []int) (started bool) {
	if len(indexes) == 0 {
		return false
	}
	p, r := os.part, &os.rolls
	var prepared []task.Prepared
	for to, from := range indexes { // inherited parts are interleaved
		o := r.held[from]
		copy(r.held[to+1:], r.held[to:from])
		r.held[to], prepared = o, append(prepared, task.Prepared{Transaction: o.Transaction, Data: o.data})
	}
	roller, written := p.Instance.Roller, make(chan error, 1)
	r.writing, r.written = len(prepared), written
	go func() {
		defer p.x.Wake()
		if roller == nil {
			written <- fmt.Errorf("an earlier version of %q holds it for files that roll, and this one writes none", p.Component.ID)
		} else {
			written <- task.Guarded(func() error { return roller.Roll(prepared) })
		}
	}()
	return true
}

func (os *outputs) rolled(err error) {
	p, r := os.part, &os.rolls
	done := r.held[:r.writing]
	if r.writing = 0; err != nil {
		r.failures++
		r.retryAt = p.x.Now + failure.Backoff(r.failures)
		p.NoteError(fmt.Errorf("write transactions %d to %d: %w", done[0].Number, done[len(done)-1].Number, err))
		p.SetState(stats.TaskWaiting)
		return
	}
	if r.failures > 0 {
		r.failures = 0
		p.SetState(stats.TaskRunning)
	}
	for _, o := range done {
		r.size, o.data = r.size-len(o.data), nil
		os.applied = append(os.applied, o)
	}
	r.held = slices.Delete(r.held, 0, len(done))
	r.ends = slices.DeleteFunc(r.ends, func(end uint64) bool { return end < p.x.number && (len(r.held) == 0 || end < r.held[0].Number) })
	p.x.Hurry()
}
