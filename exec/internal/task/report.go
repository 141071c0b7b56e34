package task

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// errorLogPeriod spaces one task's errors in the log. Within it, up to mostStacks are logged that have different stacks.
const errorLogPeriod, mostStacks = time.Second, 4

type errorLog struct {
	next, nextRejection time.Duration
	unlogged            int
	stacks              []string
	// unshown is the input of the last error, until a report needs its text. It needs the executor's mu.
	unshown tuple.Tuple
}

// Report returns the task as it was last published. Any goroutine may call it, and Amend.
func (t *Task) Report() stats.TaskReport {
	t.Exec.mu.Lock()
	defer t.Exec.mu.Unlock()
	if input := t.errors.unshown; input.Fields() != nil {
		shown := *t.report.LastError
		shown.Tuple = Clipped(input.String())
		t.report.LastError, t.errors.unshown = &shown, tuple.Tuple{}
	}
	return t.report
}

// Amend changes the task's report.
func (t *Task) Amend(change func(*stats.TaskReport)) {
	t.Exec.mu.Lock()
	defer t.Exec.mu.Unlock()
	change(&t.report)
}

// SetNote shows a remark beside the task's state, or none for "". Any goroutine may call it.
func (t *Task) SetNote(note string) { t.Amend(func(r *stats.TaskReport) { r.Note = Clipped(note) }) }

func (t *Task) publishCounts() {
	moved := min(t.refusedLater, t.Counts.Acked)
	t.Counts.Acked, t.Counts.Rejected, t.refusedLater = t.Counts.Acked-moved, t.Counts.Rejected+moved, t.refusedLater-moved
	moved = min(t.refusedAgain, t.Counts.Acked)
	t.Counts.Acked, t.Counts.Failed, t.refusedAgain = t.Counts.Acked-moved, t.Counts.Failed+moved, t.refusedAgain-moved
	t.Counts.Emitted = t.Inherited.Emitted
	for _, s := range t.Streams {
		t.Counts.Emitted += s.Total()
	}
	t.Exec.mu.Lock()
	t.report.Counts = t.Counts
	t.Exec.mu.Unlock()
	for _, p := range t.parts.publishers {
		p.Publish()
	}
}

// State returns what the task is doing.
func (t *Task) State() stats.TaskState { return t.life.state }

// SetState shows what the task is doing.
func (t *Task) SetState(state stats.TaskState) {
	if state != t.life.state {
		t.life.state = state
		t.Amend(func(r *stats.TaskReport) { r.State = state })
		t.Exec.Worker.NoteChange()
	}
}

// NoteError shows an error in reports and, at a bounded rate, in the log.
func (t *Task) NoteError(err error) { t.noteErrorAbout(tuple.Tuple{}, err) }

// noteErrorAbout keeps the input out of the log, which is a plain file.
func (t *Task) noteErrorAbout(input tuple.Tuple, err error) {
	x, log := t.Exec, &t.errors
	if x.Stopping() && errors.Is(err, context.Canceled) {
		return
	}
	noted := t.publishErrorAbout(input, err)
	if x.Now >= log.next {
		log.stacks = log.stacks[:0]
	} else if noted.Stack == "" || len(log.stacks) >= mostStacks || slices.Contains(log.stacks, noted.Stack) {
		log.unlogged++
		return
	}
	log.stacks = append(log.stacks, noted.Stack)
	var attrs []any
	if log.unlogged > 0 {
		attrs = append(attrs, "errors_since_last", log.unlogged)
	}
	if noted.Stack != "" {
		attrs = append(attrs, "stack", noted.Stack)
	}
	t.Log.Error(noted.Message, attrs...)
	log.next, log.unlogged = x.Now+errorLogPeriod, 0
}

// PublishError shows an error in reports, and returns its message. Any goroutine may call it.
func (t *Task) PublishError(err error) string { return t.publishErrorAbout(tuple.Tuple{}, err).Message }

// describe gives an error as reports show it. Of a traceback the message is only the line that says what went wrong.
func describe(err error) *stats.TaskError {
	text := err.Error()
	noted := &stats.TaskError{Time: time.Now().UTC(), Message: Clipped(text)}
	if foreign, ok := errors.AsType[StackError](err); ok {
		noted.Stack = Clipped(foreign.Stack)
	} else if p, ok := errors.AsType[*PanicError](err); ok {
		noted.Stack = Clipped(p.stack)
	}
	if noted.Stack == "" && conf.HasStack(text) {
		noted.Message, noted.Stack = Clipped(conf.Headline(text)), Clipped(text)
	}
	return noted
}

func (t *Task) publishErrorAbout(input tuple.Tuple, err error) *stats.TaskError {
	noted := describe(err)
	t.Amend(func(r *stats.TaskReport) {
		if last := r.LastError; last != nil && input.Fields() == nil && noted.Stack != "" && last.Stack == noted.Stack {
			noted.Tuple = last.Tuple // a panic is noted for its input, and again for the restart
		} else {
			t.errors.unshown = input
		}
		r.LastError = noted
	})
	return noted
}

// publishRejection notes one a second, which is all that heartbeats could carry.
func (t *Task) publishRejection(show func() string, cause error) {
	if now := t.Exec.Now; now >= t.errors.nextRejection {
		t.errors.nextRejection = now + time.Second
		noted := describe(cause)
		noted.Tuple = Clipped(show())
		t.Amend(func(r *stats.TaskReport) { r.LastRejection = noted })
	}
}

// Histogram counts durations. Any goroutine may use it.
type Histogram [stats.LatencyBuckets]atomic.Uint64

// Add counts one.
func (h *Histogram) Add(d time.Duration) { h[stats.LatencyBucket(d)].Add(1) }

// Read returns the counts so far.
func (h *Histogram) Read() (all stats.Latencies) {
	for bucket := range h {
		if count := h[bucket].Load(); count > 0 {
			if all == nil {
				all = stats.Latencies{}
			}
			all[bucket] = count
		}
	}
	return all
}

// AddTo adds the counts so far to a figure.
func (h *Histogram) AddTo(t *stats.Tally, f stats.Figure) {
	for bucket, count := range h.Read() {
		t.Sample(f, stats.Bucket(float64(stats.LatencyIn(bucket))), float64(count))
	}
}
