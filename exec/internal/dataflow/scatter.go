package dataflow

import "slices"

// A rowCounts packs a count of rows for each of a few targets, so that one pass over a piece serves them all.
type rowCounts uint64

const fewTargets, countBits = 4, 16

func (c rowCounts) of(target uint16) int { return int(uint16(c >> (target * countBits & 63))) }

// scatter puts each row of a piece in the lane of one target or, with none, of its own in the outlet.
func (ls *lanes) scatter(p *piece, o *Outlet, only *target) {
	switch {
	case p.manyTags || o.Label != nil || o.dealer != nil || only == nil && len(o.targets) > fewTargets:
		ls.scatterByRow(p, o, only)
	case only != nil:
		for n := len(ls.numbers); n <= p.to; n++ {
			ls.numbers, ls.ascending = append(ls.numbers, int32(n)), append(ls.ascending, rowCounts(n))
		}
		ls.scatterTo(p, only, ls.numbers[p.from:p.to], ls.ascending, 0)
	default:
		if ls.picks == nil {
			ls.picks, ls.upTo = new([fewTargets * maxStagedRows]int32), make([]rowCounts, maxStagedRows+1)
		}
		pick(ls.picks, ls.upTo, o.to, p.from)
		for _, t := range o.targets {
			ls.scatterTo(p, t, ls.picks[ls.upTo[0].of(t.index):ls.upTo[len(o.to)].of(t.index)], ls.upTo, t.index)
		}
	}
}

// pick lists each target's rows in its own part of picks. UpTo gets, for each row, where those lists ended before it.
// It and the loops that follow have no branch for the CPU to guess wrong, and are not inlined so that their variables stay in registers.
//
//go:noinline
func pick(picks *[fewTargets * maxStagedRows]int32, upTo []rowCounts, to []uint16, firstRow int) {
	ends := rowCounts(maxStagedRows * (1<<countBits | 2<<(2*countBits) | 3<<(3*countBits)))
	upTo[0], upTo = ends, upTo[1:][:len(to)]
	for i, target := range to {
		picks[ends.of(target)&(len(picks)-1)] = int32(firstRow + i)
		ends += 1 << (target * countBits & 63)
		upTo[i] = ends
	}
}

func one(is bool) int {
	if is {
		return 1
	}
	return 0
}

// scatterTo gives one target some rows of a piece, each of which has at most one tag.
func (ls *lanes) scatterTo(p *piece, t *target, picks []int32, upTo []rowCounts, index uint16) {
	if len(picks) == 0 {
		return
	}
	l, had := t.lane, len(t.lane.batch.Runs)
	l.batch.Uniform = !p.mixed && (had == 0 || l.batch.Uniform && l.batch.Runs[0].Source == p.runs[0].Source && l.batch.Runs[0].Route == t.route)
	l.batch.Runs = slices.Grow(l.batch.Runs, len(p.runs))
	l.batch.Runs = l.batch.Runs[:had+copyRuns(l.batch.Runs[had:had+len(p.runs)], p.runs, upTo, index, t.route)]
	if l.fused == nil {
		l.mark = addIDs(p.runs, upTo, index, l.batch.Seed, l.count-upTo[0].of(index), l.mark)
	}
	ls.take(l, p, picks, !t.steered)
}

//go:noinline
func copyRuns(to []Run, from []Staged, upTo []rowCounts, index uint16, route Route) (count int) {
	row, before := 0, upTo[0].of(index)
	packed := uint64(route.From) | uint64(route.To)<<16 | uint64(route.Input)<<32
	for i := range from {
		staged, run := &from[i], &to[count]
		row += staged.Count
		picked := upTo[row].of(index)
		rest := packed | uint64(picked-before)<<48 // which the compiler stores at once
		run.Tag, run.From, run.To, run.Input, run.Count = staged.Tag, uint16(rest), uint16(rest>>16), uint16(rest>>32), uint16(rest>>48)
		count, before = count+one(picked != before), picked
	}
	return count
}

// addIDs gives each run the ids of its copies, whose places in a batch are those in upTo plus an offset. Mark is the boundary before them, and it returns the one after.
//
//go:noinline
func addIDs(runs []Staged, upTo []rowCounts, index uint16, seed uint64, offset int, mark uint64) uint64 {
	row := 0
	for i := range runs {
		row += runs[i].Count
		next := boundary(seed, offset+upTo[row].of(index))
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
