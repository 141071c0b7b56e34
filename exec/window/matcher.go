package window

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/topology"
)

// matcher keeps each tuple under every step that it fits, in order, so a try from one start reads only the few that it needs.
//
// A straggler sends the search back to the first start that could have seen it. Once past it, and at a place that
// no earlier match spans, the search would find what it found before, and so skips to where it was.
type matcher struct {
	history[matchEntry]
	keepsClosed bool
	steps       []Step
	within      int64
	fields      []Field
	stepOf      []int
	// rows is by step and then position. A tuple has the same position under each.
	rows *topology.SortedMap[matchEntry]
	// changed is by time.
	changed *topology.SortedMap[matchChange]
	cursor  *topology.Value[matchCursor]
}

// matchCursor is how far a key's search has come. It is kept while that waits for something.
type matchCursor struct {
	// No later match has a tuple from before Used. Resume is the furthest that this has been, if it has gone back, and it cannot skip before Until.
	Used, Resume, Until position
}

// matchChange is the time of a straggler or a revision. The search for it may not skip before Until.
type matchChange struct{ At, Until int64 }

// search is one call for a key.
type search struct {
	*matcher
	matchCursor
	out *tupleOut
	// All tuples from before the time known have come, but for stragglers.
	known   int64
	allowed int
}

func (m *matcher) states() []topology.State {
	return []topology.State{m.rows, m.changed, m.cursor, m.archive, m.reopened}
}

// fitting returns the steps that a tuple fits, and its position.
func (m *matcher) fitting(in topology.Tuple, at int64, id string) (steps []int, _ position, _ error) {
	for i, step := range m.steps {
		if fits, err := step.Where.Holds(in); err != nil {
			return nil, "", err
		} else if fits {
			steps = append(steps, i)
		}
	}
	for i := range m.fields {
		if slices.Contains(steps, m.stepOf[i]) {
			if _, err := m.fields[i].read(in); err != nil {
				return nil, "", err
			}
		}
	}
	if len(steps) == 0 {
		return nil, "", nil
	}
	return steps, withHash(positionOf(at).WithInts(int64(steps[0])), in).WithText(id), nil
}

func (m *matcher) add(in topology.Tuple, at int64, out *tupleOut) (refusal error) {
	var steps, stepsBefore []int
	var where, whereBefore position
	c := out.Change()
	id := rowID(&c)
	if c.Retracts() {
		stepsBefore, whereBefore, _ = m.fitting(c.Previous, at, id) // if it was refused, it was never kept
	}
	if c.Kind != topology.Revoked {
		steps, where, refusal = m.fitting(in, at, id)
	}
	if len(steps)+len(stepsBefore) == 0 {
		return refusal
	}
	straggler, err := m.judge(out, at+1, at+1)
	if err == nil && (straggler || m.isReopened(out, at+1)) {
		err = m.noteChange(at, out)
	}
	if err != nil {
		return err
	}
	for _, step := range stepsBefore {
		m.rows.Delete(out, under(step, whereBefore))
		m.archive.Delete(out, m.archiveTime(whereBefore), under(step, whereBefore))
	}
	for _, step := range steps {
		if err := m.rows.Set(out, under(step, where), matchEntry{Tuple: in}); err != nil {
			return err
		}
	}
	out.SetTimer(timeOf(at + 1))
	return refusal
}

// noteChange precedes the change. A key with no cursor has decided all that is known, up to the first start that it still has.
func (m *matcher) noteChange(at int64, out *tupleOut) error {
	if _, waits := m.cursor.Get(out); !waits {
		s := m.newSearch(at+1, out)
		s.Used = positionOf(s.known)
		if start := s.take(0, "", s.Used, 1); start.count > 0 {
			s.Used = start.first
		}
		m.cursor.Set(out, s.matchCursor)
	}
	return m.markChanged(at, at, out)
}

func (m *matcher) markChanged(at, until int64, out *tupleOut) error {
	if known, ok := m.changed.Get(out, intsKey(at)); ok && known.Until >= until {
		return nil
	}
	return m.changed.Set(out, intsKey(at), matchChange{at, until})
}

func (m *matcher) newSearch(at int64, out *tupleOut) *search {
	s := &search{matcher: m, out: out, allowed: tuplesAtOnce}
	s.matchCursor, _ = m.cursor.Get(out)
	fired, _ := out.Clocks()
	if s.known = max(at, fired); m.isReopened(out, s.known) {
		s.known, _ = m.reopened.Get(out)
	}
	return s
}

// stretch is some tuples of one step.
type stretch struct {
	count       int
	first, last position
}

// take returns a step's first few between two positions.
func (s *search) take(step int, from, to position, most int) (taken stretch) {
	for p := range s.tuples(step, from, to) {
		if taken.last = p; taken.count == 0 {
			taken.first = p
		}
		if taken.count++; taken.count == most {
			break
		}
	}
	return taken
}

type verdict int

const (
	undecided verdict = iota
	failed
	matched
)

// try follows the steps from a start.
func (s *search) try(start position) (_ []stretch, _ verdict, end int64) {
	deadline := timeAt(start) + s.within
	taken, from, limit, absent := make([]stretch, len(s.steps)), start, positionOf(min(deadline+1, s.known)), []int(nil)
	came := func(before position) bool {
		return slices.ContainsFunc(absent, func(step int) bool { return s.take(step, from, before, 1).count > 0 })
	}
	for i, step := range s.steps {
		if step.Absent {
			absent = append(absent, i)
			continue
		}
		taken[i] = s.take(i, from, limit, max(step.Times, 1))
		switch enough := taken[i].count == max(step.Times, 1); {
		case !enough && s.known <= deadline:
			return nil, undecided, 0
		case !enough || came(taken[i].first):
			return nil, failed, 0
		}
		from, end, absent = taken[i].last.Next(), timeAt(taken[i].last), nil
	}
	switch {
	case len(absent) == 0:
		return taken, matched, end
	case came(limit):
		return nil, failed, 0
	case s.known <= deadline:
		return nil, undecided, 0
	}
	return taken, matched, deadline
}

func (m *matcher) fire(at int64, out *tupleOut) error {
	s := m.newSearch(at, out)
	again, waits := s.run(at)
	if m.fired(out, at); waits {
		m.cursor.Set(out, s.matchCursor)
		out.SetTimer(timeOf(again))
	} else {
		m.cursor.Delete(out)
	}
	return nil
}

// run goes on until all that is known has been decided, or else returns when to go on.
func (s *search) run(at int64) (again int64, waits bool) {
	for known := positionOf(s.known); ; s.allowed -= MaxSteps {
		s.seek()
		if s.allowed <= 0 || !s.archiveUsed() {
			return at, true
		}
		limit := known
		if s.Used < s.Resume {
			limit = min(s.Until, known)
		}
		start := s.take(0, s.Used, limit, 1)
		if start.count == 0 && s.Used >= known {
			return 0, false
		} else if start.count == 0 {
			s.advance(limit)
			continue
		}
		s.advance(start.first)
		switch taken, verdict, end := s.try(start.first); verdict {
		case undecided:
			return timeAt(start.first) + s.within + 1, true
		case failed:
			s.advance(start.first.Next())
		case matched:
			s.publish(taken, end)
		}
	}
}

// seek goes back for the changes that the search has passed, and skips what it would only find again.
func (s *search) seek() {
	skips := s.Used < s.Resume && s.Used >= s.Until
	var postponed []matchCursor
	for k, change := range s.changed.Range(s.out, "", topology.SortKey("").End()) {
		at, until := change.At, change.Until
		restart := positionOf(at - s.within)
		if restart > s.Used && (!skips || restart >= s.Resume) {
			break
		}
		for _, match := range s.archived(matches, positionOf(at-2*s.within-1), restart, s.out) {
			restart = max(restart, match.Used)
		}
		if positionOf(until+1+s.within) < s.Used { // what lies between is skipped, however long it is
			if s.Used < s.Resume && s.Used < s.Until {
				postponed = append(postponed, s.matchCursor)
			}
			s.Until = ""
		}
		if s.Resume = max(s.Resume, s.Used); skips || restart < s.Used {
			s.Used, skips = min(restart, s.Resume), false
		}
		s.Until, s.allowed = max(s.Until, positionOf(until+1)), s.allowed-1
		s.changed.Delete(s.out, k)
	}
	for _, c := range postponed {
		_ = s.markChanged(timeAt(c.Used)+s.within, timeAt(c.Until), s.out) // numbers can always be stored
	}
	if skips {
		s.Used = s.Resume
	}
}

// advance moves the cursor, and revokes the matches that began on the way. It reports whether there were any.
func (s *search) advance(to position) (revoked bool) {
	if s.Used < s.Resume {
		for start, match := range s.archived(matches, s.Used, min(to, s.Resume), s.out) {
			s.archive.Delete(s.out, s.archiveTime(start), under(matches, start))
			_, _ = s.out.Publish(resultOf(start, match.End), match.Published, nil) // only an emit can fail
			s.Until, revoked = max(s.Until, match.Used), true
		}
	}
	s.Used = max(s.Used, to)
	return revoked
}

func resultOf(start position, end int64) topology.Result {
	return topology.Result{Start: timeAt(start), End: end, Part: int64(xxh3.HashString(string(start)))}
}

// publish emits a match, or how it differs from the one that had its start.
func (s *search) publish(taken []stretch, end int64) {
	start, match := taken[0].first, matchEntry{End: end, Used: positionOf(end + 1)}
	if last := len(taken) - 1; !s.steps[last].Absent {
		match.Used = taken[last].last.Next()
	}
	again := s.Used < s.Resume
	if again {
		if was, found := s.archive.Get(s.out, s.archiveTime(start), under(matches, start)); found && was.End == end {
			match.Published, s.Until, s.Used = was.Published, max(s.Until, was.Used), start.Next()
		}
	}
	result := resultOf(start, end)
	if result.Supersedes = s.advance(match.Used); !s.keepsClosed {
		s.emit(taken, end)
		return
	}
	match.Published, _ = s.out.Publish(result, match.Published, func() error { s.emit(taken, end); return nil })
	s.keep(s.out, s.archiveTime(start), under(matches, start), match, !again)
}

func (s *search) emit(taken []stretch, end int64) {
	var row topology.Row
	for _, value := range s.out.KeyTuple().All() {
		row.Value(value)
	}
	row.Time(timeOf(timeAt(taken[0].first))).Time(timeOf(end))
	for i, step := range s.stepOf {
		before := taken[step].last.Next()
		if next := slices.IndexFunc(taken[step+1:], func(s stretch) bool { return s.count > 0 }); next >= 0 && s.steps[step].Times > 0 {
			before = taken[step+1+next].first
		}
		var t total
		for _, in := range s.tuples(step, taken[step].first, before) {
			if value, err := s.fields[i].read(in); err == nil { // add has checked it, unless an earlier version stored it
				s.fields[i].add(&t, value)
			}
		}
		s.fields[i].put(&row, t)
	}
	s.out.EmitRow(&row)
}
