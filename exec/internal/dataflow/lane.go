package dataflow

import (
	"math/rand/v2"
	"slices"
	"time"
)

// lane gathers one batch for one edge, or for a fused task.
type lane struct {
	batch *Batch
	edge  *edge
	fused func(*Batch)
	// limit is how many rows make the batch full, and is 0 while there is no credit. Count is how many it has.
	limit, count int

	// While a piece is scattered, picks has the rows that go here. Open is the target of the last run if that is from the staged run in hand.
	// The run started at row runStart, and the ids up to mark have been given out.
	picks    []int32
	open     *target
	runStart int
	mark     uint64
	// dealt counts the rows that a shuffle has promised it.
	dealt int

	filling, spent bool
	// committed means that it ran out on a route that cannot go round it.
	committed bool
	closedAt  time.Duration
}

// lanes are all that an executor has routed and not yet sent.
type lanes struct {
	byExecutor map[int]*lane
	// filling holds those with rows, and spent those that are full or have no credit. Tight means that spent must be looked at before any more is routed.
	filling, spent []*lane
	tight          bool
	shuffles       []*shuffle
	seen           *View

	touched, opened []*lane
	tags            []Tag
	dealt           []Staged
	arena           Arena
}

func newLane(e *edge) *lane {
	l := &lane{edge: e, limit: 1}
	l.start(&Batch{})
	return l
}

func (l *lane) start(b *Batch) {
	l.batch, l.count = b, 0
	b.Seed, b.Feedback = rand.Uint64()|1, l.edge.feedback
	l.mark = boundary(b.Seed, 0)
}

func (l *lane) clear() {
	l.batch.reset()
	l.count = 0
}

func (b *Batch) reset() {
	if b.Runs, b.Bytes = b.Runs[:0], 0; b.Rows != nil {
		b.Rows.Truncate(0)
	}
}

// fewTargets is how many are served faster by a pass over the rows for each than by one pass for all.
const fewTargets = 4

// scatter puts each row of a piece in the lane of one target or, with none, of its own in the outlet.
func (ls *lanes) scatter(p *piece, o *Outlet, only *target) {
	switch {
	case o.Retag != nil || o.Label != nil || o.dealer != nil || only == nil && len(o.targets) > fewTargets:
		ls.scatterByRow(p, o, only)
	case only != nil:
		ls.scatterTo(p, only, nil)
	default:
		for _, t := range o.targets {
			ls.scatterTo(p, t, o.to)
		}
	}
}

// scatterTo gives one target the rows that are its own by to, or else all.
func (ls *lanes) scatterTo(p *piece, t *target, to []*target) {
	l := t.lane
	picks, runs := slices.Grow(l.picks, p.to-p.from+1)[:p.to-p.from+1], l.batch.Runs
	row, first, picked := 0, 0, 0
	for i := range p.runs {
		staged, before := &p.runs[i], picked
		if staged.Count == 0 {
			continue
		}
		if to == nil {
			picked += staged.Count
		} else {
			picked = pick(picks, picked, to[row:row+staged.Count], t, p.from+row)
		}
		row += staged.Count
		if picked > before {
			for ; first <= i; first++ {
				run := extend(&runs)
				run.Source, run.Sequence, run.Count = p.runs[first].Source, p.runs[first].Sequence, 0
				run.From, run.To, run.Input = t.route.From, t.route.To, t.route.Input
			}
			runs[len(runs)-1].Count = uint16(picked - before)
			if l.fused == nil {
				mark := boundary(l.batch.Seed, l.count+picked)
				staged.IDs, l.mark = staged.IDs^l.mark^mark, mark
			}
		}
		first = i + 1
	}
	for row := 0; to == nil && row < picked; row++ {
		picks[row] = int32(p.from + row)
	}
	if l.picks, l.batch.Runs = picks[:picked], runs; picked > 0 {
		ls.take(l, p, !t.steered)
	}
}

// pick adds the rows that go to a target, with no branch for the CPU to guess wrong.
func pick(picks []int32, picked int, to []*target, t *target, firstRow int) int {
	for i, other := range to {
		hit := 0
		if other == t {
			hit = 1
		}
		picks[picked] = int32(firstRow + i)
		picked += hit
	}
	return picked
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
		case o.Retag != nil:
			ls.scatterRetagged(p, o, only, row, tags)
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
			for at, t := range o.to[row-p.from:][:count] {
				l := t.lane
				if l.open != t {
					ls.openRun(t, tags)
				}
				l.picks = append(l.picks, int32(row+at))
			}
		}
		if ids := ls.closeRuns(); o.Retag == nil {
			p.runs[i].IDs ^= ids
		}
		row, first = row+count, i+1
	}
	for _, l := range ls.touched {
		ls.take(l, p, !o.targets[0].steered)
	}
	ls.touched = ls.touched[:0]
}

func (o *Outlet) targetOf(row int, only *target) *target {
	if only != nil {
		return only
	}
	return o.to[row]
}

func (ls *lanes) dealRun(o *Outlet, tags []Staged) (*target, []Staged) {
	turn, added := o.dealer(tags)
	o.to = append(o.to[:0], o.targets[turn%len(o.targets)])
	return o.to[0], ls.with(tags, added)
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

func (ls *lanes) scatterRetagged(p *piece, o *Outlet, only *target, from int, tags []Staged) {
	ls.tags = appendTags(ls.tags[:0], tags)
	var room [2]Staged
	for row := from; row < from+tags[len(tags)-1].Count; row++ {
		retags := room[:0]
		for _, tag := range o.Retag(ls.arena.View(p.rows, row), ls.tags) {
			retags = append(retags, Staged{Tag: tag})
		}
		l := ls.openRun(o.targetOf(row-p.from, only), retags)
		l.picks = append(l.picks, int32(row))
	}
}

// openRun starts a run in a target's lane, or goes on with its last if that has the same route and tag.
func (ls *lanes) openRun(t *target, tags []Staged) *lane {
	l := t.lane
	if l.open != nil {
		l.endRun()
	} else if ls.opened = append(ls.opened, l); len(l.picks) == 0 {
		ls.touched = append(ls.touched, l)
	}
	l.open, l.runStart = t, l.count+len(l.picks)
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

// take copies a lane's picks. A batch that gets rows of two forms has them all encoded.
func (ls *lanes) take(l *lane, p *piece, committed bool) {
	b, bytes := l.batch, len(l.picks)*p.rowBytes
	if sameForm := b.Rows != nil && b.Rows.Take(p.rows, l.picks); !sameForm && l.count == 0 {
		b.Rows = p.rows.Empty()
		b.Rows.Take(p.rows, l.picks)
	} else if !sameForm {
		ls.takeEncoded(l, p.rows)
	}
	for i := 0; i < len(l.picks) && p.rowBytes == 0; i++ {
		bytes += p.rows.Size(int(l.picks[i]))
	}
	b.Bytes, l.count, l.picks, l.dealt = b.Bytes+bytes, l.count+len(l.picks), l.picks[:0], 0
	if l.fused != nil {
		return
	}
	if !l.filling {
		l.filling, ls.filling = true, append(ls.filling, l)
	}
	if l.count >= l.limit || b.Bytes >= MaxBatchBytes || len(b.Runs) > 2*MaxBatchTuples { // tags take memory too
		ls.spend(l, committed)
	}
}

func (ls *lanes) takeEncoded(l *lane, from Rows) {
	encoded, ok := l.batch.Rows.(*Encoded)
	if !ok {
		encoded = &Encoded{}
		for row := range l.count {
			encoded.Items = append(encoded.Items, ls.arena.Row(l.batch.Rows, row))
		}
		l.batch.Rows = encoded
	}
	for _, row := range l.picks {
		encoded.Items = append(encoded.Items, ls.arena.Row(from, int(row)))
	}
}

func (ls *lanes) spend(l *lane, committed bool) {
	l.limit, l.committed, ls.tight = 0, l.committed || committed, true
	if !l.spent {
		l.spent, l.closedAt, ls.spent = true, 0, append(ls.spent, l)
	}
}

// seal sends a lane's batch.
func (x *Executor) seal(l *lane) {
	l.start(l.edge.send(l.batch))
	if l.spent {
		return
	}
	if l.limit = l.edge.room(); l.limit == 0 {
		x.spend(l, !l.edge.steers)
	}
}

// SendAll sends every row that has been routed.
func (x *Executor) SendAll() {
	for _, l := range x.filling {
		if l.filling = false; l.count > 0 {
			x.seal(l)
		}
	}
	x.filling = x.filling[:0]
	x.tight = x.tight || len(x.spent) > 0 || x.seen != x.Worker.View()
}

func (x *Executor) sealFull() {
	if x.tight {
		x.Congested()
	}
}

// Congested sends full lanes and renews their room. It reports whether the executor must wait before it routes more
// and, if so, until when at the latest.
func (x *Executor) Congested() (wait bool, until time.Duration) {
	if v := x.Worker.View(); v != x.seen {
		x.seen = v
		for _, s := range x.shuffles {
			s.choosePool(v)
		}
	}
	x.spent = slices.DeleteFunc(x.spent, func(l *lane) bool {
		if l.count > 0 {
			x.seal(l)
		}
		if l.limit = l.edge.room(); l.limit > 0 {
			l.spent, l.committed = false, false
		}
		wait = wait || l.committed
		return l.limit > 0
	})
	if until = Never; !wait && len(x.spent) > 0 {
		now := x.Worker.Now()
		for _, s := range x.shuffles {
			if at := s.blockedUntil(now); at > now {
				wait, until = true, min(until, at)
			}
		}
	}
	x.tight = wait
	return wait, until
}

// Tight reports whether the next rows may have to wait for room.
func (x *Executor) Tight() bool { return x.tight }

// awaitRoom reports false if the executor is stopping.
func (x *Executor) awaitRoom() bool {
	for x.tight {
		if wait, until := x.Congested(); wait && !x.Operator.Stall(until) {
			return false
		}
	}
	return true
}
