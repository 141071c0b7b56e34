package window

import (
	"slices"

	"github.com/gale/gale/exec/topology"
)

// matcher keeps each tuple under every step that it fits, in order, so a try from one start reads only the few that it needs.
type matcher struct {
	steps  []Step
	within int64
	fields []Field
	stepOf []int
	// rows is by step and then position. A tuple has the same position under each.
	rows *topology.SortedMap[timedTuple]
	// used is the position before which all rows are to be deleted, while that takes several steps.
	used *topology.Value[[]byte]
}

type position = topology.SortKey

type tupleOut = topology.Out[topology.Tuple]

func (m *matcher) states() []topology.State { return []topology.State{m.rows, m.used} }

func (m *matcher) add(in topology.Tuple, at int64, out *tupleOut) error {
	var fitting []int
	for i, step := range m.steps {
		if fits, err := step.Where.Holds(in); err != nil {
			return err
		} else if fits {
			fitting = append(fitting, i)
		}
	}
	for i := range m.fields {
		if slices.Contains(fitting, m.stepOf[i]) {
			if _, err := m.fields[i].read(in); err != nil {
				return err
			}
		}
	}
	if len(fitting) == 0 {
		return nil
	} else if at < out.Watermark().UnixNano() {
		return errLate
	}
	where := withValues(intsKey(at, int64(fitting[0])), in)
	for _, step := range fitting {
		if err := m.rows.Set(out, intsKey(int64(step))+where, timedTuple{At: at, Tuple: in}); err != nil {
			return err
		}
	}
	out.SetTimer(timeOf(at + 1))
	return nil
}

// stretch is some tuples of one step.
type stretch struct {
	count       int
	first, last position
	start, end  int64
}

// take returns a step's first few between two positions.
func (m *matcher) take(step int, from, to position, most int, out *tupleOut) (s stretch) {
	prefix := intsKey(int64(step))
	for k, in := range m.rows.Range(out, prefix+from, prefix+max(from, to)) {
		if s.last, s.end = k[len(prefix):], in.At; s.count == 0 {
			s.first, s.start = s.last, in.At
		}
		if s.count++; s.count == most {
			break
		}
	}
	return s
}

type verdict int

const (
	undecided verdict = iota
	failed
	matched
)

// try follows the steps from a start. All tuples from before the time known have come.
func (m *matcher) try(start stretch, known int64, out *tupleOut) (_ []stretch, _ verdict, end int64) {
	deadline := start.start + m.within
	taken, from, limit, absent := make([]stretch, len(m.steps)), start.first, intsKey(min(deadline+1, known)), []int(nil)
	came := func(before position) bool {
		return slices.ContainsFunc(absent, func(step int) bool { return m.take(step, from, before, 1, out).count > 0 })
	}
	for i, step := range m.steps {
		if step.Absent {
			absent = append(absent, i)
			continue
		}
		taken[i] = m.take(i, from, limit, max(step.Times, 1), out)
		switch enough := taken[i].count == max(step.Times, 1); {
		case !enough && known <= deadline:
			return nil, undecided, 0
		case !enough || came(taken[i].first):
			return nil, failed, 0
		}
		from, end, absent = taken[i].last.Next(), taken[i].end, nil
	}
	switch {
	case len(absent) == 0:
		return taken, matched, end
	case came(limit):
		return nil, failed, 0
	case known <= deadline:
		return nil, undecided, 0
	}
	return taken, matched, deadline
}

func (m *matcher) fire(at int64, out *tupleOut) error {
	stored, _ := m.used.Get(out)
	used, known := position(stored), intsKey(at)
	for allowed := tuplesAtOnce; ; allowed -= MaxSteps {
		start := m.take(0, used, known, 1, out)
		if used = max(used, start.first); start.count == 0 {
			used = max(used, known)
		}
		if allowed <= 0 || !m.deleteBefore(used, out) {
			m.used.Set(out, []byte(used))
			out.SetTimer(timeOf(at))
			return nil
		}
		if m.used.Delete(out); start.count == 0 {
			return nil
		}
		switch taken, verdict, end := m.try(start, at, out); verdict {
		case undecided:
			out.SetTimer(timeOf(start.start + m.within + 1))
			return nil
		case failed:
			used = start.first.Next()
		case matched:
			m.emit(taken, end, out)
			if used = taken[len(taken)-1].last.Next(); m.steps[len(taken)-1].Absent {
				used = intsKey(end + 1)
			}
		}
	}
}

// deleteBefore reports whether it has deleted them all.
func (m *matcher) deleteBefore(p position, out *tupleOut) (all bool) {
	for step := range m.steps {
		if prefix := intsKey(int64(step)); m.rows.DeleteRange(out, prefix, prefix+p, tuplesAtOnce) != prefix+p {
			return false
		}
	}
	return true
}

func (m *matcher) emit(taken []stretch, end int64, out *tupleOut) {
	var row topology.Row
	for _, value := range out.KeyTuple().All() {
		row.Value(value)
	}
	row.Time(timeOf(taken[0].start)).Time(timeOf(end))
	for i, step := range m.stepOf {
		prefix, before := intsKey(int64(step)), taken[step].last.Next()
		if next := slices.IndexFunc(taken[step+1:], func(s stretch) bool { return s.count > 0 }); next >= 0 && m.steps[step].Times > 0 {
			before = taken[step+1+next].first
		}
		var t total
		for _, in := range m.rows.Range(out, prefix+taken[step].first, prefix+before) {
			if value, err := m.fields[i].read(in.Tuple); err == nil { // add has checked it, unless an earlier version stored it
				m.fields[i].add(&t, value)
			}
		}
		m.fields[i].put(&row, t)
	}
	out.EmitRow(&row)
}
