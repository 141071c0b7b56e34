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
	dealt           []Staged
	// numbers and ascending have 0, 1, 2 and so on. Picks and upTo are what pick gives.
	numbers         []int32
	ascending, upTo []rowCounts
	picks           *[fewTargets * maxStagedRows]int32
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

// clear empties a fused task's lane, whose rows are its producer's.
func (l *lane) clear() {
	l.batch.Rows, l.count = nil, 0
	l.batch.reset()
}

func (b *Batch) reset() {
	if b.Runs, b.Bytes, b.Uniform = b.Runs[:0], 0, false; b.Rows != nil {
		b.Rows.Truncate(0)
	}
}

// take copies some rows into a lane. A batch that gets rows of two forms has them all encoded.
// A fused task gets every row of a piece, and is done with them before they change, so it needs no copy.
func (ls *lanes) take(l *lane, p *piece, picks []int32, committed bool) {
	b, bytes := l.batch, len(picks)*p.rowBytes
	if l.fused != nil {
		b.Rows = p.rows.Slice(p.from, p.to)
	} else if sameForm := b.Rows != nil && b.Rows.Take(p.rows, picks); !sameForm && l.count == 0 {
		b.Rows = p.rows.Empty()
		b.Rows.Take(p.rows, picks)
	} else if !sameForm {
		ls.takeEncoded(l, p.rows, picks)
	}
	for i := 0; i < len(picks) && p.rowBytes == 0; i++ {
		bytes += p.rows.Size(int(picks[i]))
	}
	b.Bytes, l.count, l.picks, l.dealt = b.Bytes+bytes, l.count+len(picks), l.picks[:0], 0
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

func (ls *lanes) takeEncoded(l *lane, from Rows, picks []int32) {
	encoded, ok := l.batch.Rows.(*Encoded)
	if !ok {
		encoded = &Encoded{}
		for row := range l.count {
			encoded.Items = append(encoded.Items, ls.arena.Row(l.batch.Rows, row))
		}
		l.batch.Rows = encoded
	}
	for _, row := range picks {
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
