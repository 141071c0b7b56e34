package observe

import (
	"time"

	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/stats"
)

const (
	// lagPeriod is how often a spout is asked how far behind it is.
	lagPeriod = 500 * time.Millisecond
	// lagPatience is how long a spout may take to learn its lag. Meanwhile the last that was known stands.
	lagPatience = 15 * time.Second
)

// uncommitted is a part of a spout that is acked before its tuples have committed.
type uncommitted interface{ Uncommitted() uint64 }

// lagging measures how much of a spout's input is not done: what it has yet to emit, and what is neither acked nor committed.
type lagging struct {
	task  *task.Task
	meter *meter
	// finished is what the meter has been given, and knownAt is when the spout last knew its lag or could not be asked.
	finished      uint64
	next, knownAt time.Duration
}

func (l *lagging) Attend() time.Duration {
	t, m := l.task, l.meter
	if t.Exec.Now < l.next {
		return l.next
	}
	first := l.next == 0
	l.next = t.Exec.Now + lagPeriod
	source, known, asked := l.ask()
	if first || known || !asked {
		l.knownAt = t.Exec.Now
	}
	var open uint64
	for _, part := range task.Parts[uncommitted](t) {
		open += part.Uncommitted()
	}
	finished := max(t.Counts.Acked-t.Inherited.Acked-open, l.finished)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.times.Count(stats.Finished, float64(finished-l.finished))
	l.finished = finished
	if unknown := !known && asked && (t.Instance.Lag == nil || t.Exec.Now-l.knownAt >= lagPatience); known || unknown {
		m.levels[stats.LagRecords], m.levels[stats.LagBytes] = float64(source.Records+int64(t.Spout.Pending)+int64(open)), float64(source.Bytes)
		if delete(m.levels, stats.LagUnknown); unknown {
			m.levels[stats.LagUnknown] = 1
		}
	}
	return l.next
}

// ask leaves alone a spout that has yet to be given its positions. One whose input is pushed to it has nothing to emit.
func (l *lagging) ask() (lag task.Lag, known, asked bool) {
	t := l.task
	switch c := t.Component; {
	case !t.Opened() || t.Instance.Seek != nil && !t.Spout.Sought:
		return lag, false, false
	case t.Instance.Lag == nil:
		return lag, c.Ingests || c.Function != "" || c.Syncs, true
	}
	t.Recover(task.Guarded(func() error {
		if lag, known = t.Instance.Lag(); !known {
			lag = task.Lag{}
		}
		return nil
	}))
	return lag, known, true
}
