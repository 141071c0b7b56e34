package dataflow

import "slices"

// fewTargets is how many are served faster by a pass over the rows for each than by one pass for all.
const fewTargets = 4

// scatter puts each row of a piece in the lane of one target or, with none, of its own in the outlet.
func (ls *lanes) scatter(p *piece, o *Outlet, only *target) {
	switch {
	case p.manyTags || o.Label != nil || o.dealer != nil || only == nil && len(o.targets) > fewTargets:
		ls.scatterByRow(p, o, only)
	case only != nil:
		for len(ls.numbers) <= p.to {
			ls.numbers = append(ls.numbers, int32(len(ls.numbers)))
		}
		ls.scatterTo(p, only, ls.numbers[p.from:p.to], ls.numbers)
	default:
		ls.upTo = slices.Grow(ls.upTo[:0], len(o.to)+1)[:len(o.to)+1]
		for _, t := range o.targets {
			t.lane.picks = slices.Grow(t.lane.picks, len(o.to)+1)
			ls.scatterTo(p, t, pick(t.lane.picks[:len(o.to)+1], ls.upTo, o.to, t.index, p.from), ls.upTo)
		}
	}
}

// pick returns the rows that go to a target. It and the loops that follow have no branch for the CPU to guess wrong,
// and are not inlined so that their variables stay in registers.
//
//go:noinline
func pick(picks, upTo []int32, to []uint16, target uint16, firstRow int) []int32 {
	picked := 0
	upTo = upTo[1:][:len(to)]
	for i, other := range to {
		picks[picked] = int32(firstRow + i)
		picked += one(other == target)
		upTo[i] = int32(picked)
	}
	return picks[:picked]
}

func one(is bool) int {
	if is {
		return 1
	}
	return 0
}

// scatterTo gives one target some rows of a piece, each of which has at most one tag.
func (ls *lanes) scatterTo(p *piece, t *target, picks, upTo []int32) {
	if len(picks) == 0 {
		return
	}
	l, had := t.lane, len(t.lane.batch.Runs)
	l.batch.Uniform = !p.mixed && (had == 0 || l.batch.Uniform && l.batch.Runs[0].Source == p.runs[0].Source && l.batch.Runs[0].Route == t.route)
	l.batch.Runs = slices.Grow(l.batch.Runs, len(p.runs))
	l.batch.Runs = l.batch.Runs[:had+copyRuns(l.batch.Runs[had:had+len(p.runs)], p.runs, upTo, t.route)]
	if l.fused == nil {
		l.mark = addIDs(p.runs, upTo, l.batch.Seed, l.count, l.mark)
	}
	ls.take(l, p, picks, !t.steered)
}

//go:noinline
func copyRuns(to []Run, from []Staged, upTo []int32, route Route) (count int) {
	row, before := 0, int32(0)
	packed := uint64(route.From) | uint64(route.To)<<16 | uint64(route.Input)<<32
	for i := range from {
		staged, run := &from[i], &to[count]
		row += staged.Count
		picked := upTo[row]
		rest := packed | uint64(picked-before)<<48 // which the compiler stores at once
		run.Tag, run.From, run.To, run.Input, run.Count = staged.Tag, uint16(rest), uint16(rest>>16), uint16(rest>>32), uint16(rest>>48)
		count, before = count+one(picked != before), picked
	}
	return count
}

// addIDs gives each run the ids of its copies, which follow that many rows of a batch. Mark is the boundary before them, and it returns the one after.
//
//go:noinline
func addIDs(runs []Staged, upTo []int32, seed uint64, first int, mark uint64) uint64 {
	row := 0
	for i := range runs {
		row += runs[i].Count
		next := boundary(seed, first+int(upTo[row]))
		runs[i].IDs, mark = runs[i].IDs^mark^next, next
	}
	return mark
}

func (ls *lanes) scatterByRow(p *piece, o *Outlet, only *target) {
	row, first := p.from, 0
	for i := range p.runs {
		count := p.runs[i].Count
		if count == 0 {
			continue
		}
		tags := p.runs[first : i+1]
		if o.dealer != nil {
			only, tags = ls.dealRun(o, tags)
		}
		switch {
		case o.Label != nil:
			for at := row; at < row+count; at++ {
				l := ls.openRun(o.targetOf(at-p.from, only), ls.with(tags, o.Label(tags)))
				l.picks = append(l.picks, int32(at))
			}
		case only != nil:
			l := ls.openRun(only, tags)
			for at := row; at < row+count; at++ {
				l.picks = append(l.picks, int32(at))
			}
		default:
			for at, index := range o.to[row-p.from:][:count] {
				t := o.targets[index]
				l := t.lane
				if l.open != t {
					ls.openRun(t, tags)
				}
				l.picks = append(l.picks, int32(row+at))
			}
		}
		p.runs[i].IDs ^= ls.closeRuns()
		row, first = row+count, i+1
	}
	for _, l := range ls.touched {
		ls.take(l, p, l.picks, !o.targets[0].steered)
	}
	ls.touched = ls.touched[:0]
}

func (o *Outlet) targetOf(row int, only *target) *target {
	if only != nil {
		return only
	}
	return o.targets[o.to[row]]
}

func (ls *lanes) dealRun(o *Outlet, tags []Staged) (*target, []Staged) {
	turn, added := o.dealer(tags)
	o.to = append(o.to[:0], uint16(turn%len(o.targets)))
	return o.targets[o.to[0]], ls.with(tags, added)
}

// with returns the tags and one more, in memory that is used again.
func (ls *lanes) with(tags []Staged, added Tag) []Staged {
	if added.Source == 0 {
		return tags
	} else if tags[0].Source == 0 {
		tags = nil
	}
	ls.dealt = append(append(ls.dealt[:0], tags...), Staged{Tag: added})
	return ls.dealt
}

// openRun starts a run in a target's lane, or goes on with its last if that has the same route and tag.
func (ls *lanes) openRun(t *target, tags []Staged) *lane {
	l := t.lane
	if l.open != nil {
		l.endRun()
	} else if ls.opened = append(ls.opened, l); len(l.picks) == 0 {
		ls.touched = append(ls.touched, l)
	}
	l.open, l.runStart, l.batch.Uniform = t, l.count+len(l.picks), false
	runs := l.batch.Runs
	if last := len(runs) - 1; last >= 0 && len(tags) == 1 && runs[last].Tag == tags[0].Tag && runs[last].Route == t.route && (last == 0 || runs[last-1].Count > 0) {
		return l
	}
	for i := range tags {
		runs = append(runs, Run{Tag: tags[i].Tag, Route: t.route})
	}
	l.batch.Runs = runs
	return l
}

func (l *lane) endRun() {
	runs := l.batch.Runs
	runs[len(runs)-1].Count += uint16(l.count + len(l.picks) - l.runStart)
}

// closeRuns returns the XOR of the ids of all rows since it was last called.
func (ls *lanes) closeRuns() (ids uint64) {
	for _, l := range ls.opened {
		l.endRun()
		if l.open = nil; l.fused == nil {
			mark := boundary(l.batch.Seed, l.count+len(l.picks))
			ids, l.mark = ids^l.mark^mark, mark
		}
	}
	ls.opened = ls.opened[:0]
	return ids
}
