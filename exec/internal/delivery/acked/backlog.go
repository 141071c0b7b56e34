package acked

import (
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
)

const (
	// maxBacklog bounds the memory of the input that waits for one executor.
	maxBacklog = 64 << 20
	// A branch gets a backlog once it has been full and slow at that many looks in a row.
	lookPeriod, patience = 250 * time.Millisecond, 8
	// slowRows between two looks is 10,000 a second. A faster bolt would fill a backlog too soon for it to help.
	slowRows = 2500
)

// backlogs lets a sender run ahead of a slow or dead bolt, so that its other consumers go on. The backlog is batches in flight:
// their trees stay open and the sweep vouches for them, so a crash loses none and none times out.
type backlogs struct {
	worker *task.Worker
	forks  map[string][]string
	paces  map[branch]pace
	// These are as of the last look. Finished is by sender and receiver, and progress by task.
	finished map[[2]int]int64
	progress map[int]progress
}

// branch is the edges from one executor to one bolt.
type branch struct {
	sender int
	bolt   string
}

// sighting is what one look shows of a branch. Bypassed means that a shuffle has a task that keeps up, and so goes round the slow ones.
type sighting struct{ full, slow, bypassed bool }

// pace is at how many looks in a row a branch has been slow, and the backlog that it is allowed.
type pace struct {
	slowLooks int
	backlog   int64
}

// progress is a task's count of settled inputs, and at how many looks in a row it has been far behind.
type progress struct {
	settled uint64
	behind  int
}

// findForks lists, for each component whose executors feed several branches, the first bolt of each. Reports of failures are no branch.
func findForks(t *conf.Topology, l *dataflow.Layout) map[string][]string {
	forks := map[string][]string{}
	for _, host := range t.Components {
		own := append([]string{host.ID}, l.Guests(host.ID)...)
		var branches []string
		for _, c := range t.Components {
			reads := slices.ContainsFunc(c.Inputs, func(in conf.Input) bool {
				return slices.Contains(own, in.From) && in.Stream != conf.FailedStream && in.Stream != conf.RejectedStream
			})
			if reads && (!l.Fused(c.ID) || len(l.Consumers(c.ID)) == 0) {
				branches = append(branches, c.ID)
			}
		}
		if len(branches) > 1 {
			forks[host.ID] = branches
		}
	}
	return forks
}

func (b *backlogs) run() {
	ticker := time.NewTicker(lookPeriod)
	defer ticker.Stop()
	b.paces, b.finished, b.progress = map[branch]pace{}, map[[2]int]int64{}, map[int]progress{}
	for {
		select {
		case <-ticker.C:
		case <-b.worker.Flow.Context().Done():
			return
		}
		for x := range b.worker.Executors {
			if branches := b.forks[x.Component]; branches != nil {
				b.look(x, branches)
			}
			if !x.IsSpout() {
				b.show(x)
			}
		}
	}
}

func (b *backlogs) look(x *task.Executor, branches []string) {
	edges := slices.Collect(x.Outflows)
	seen := map[string]sighting{}
	for _, e := range edges {
		bolt, key := e.To.Component, [2]int{x.First, e.To.First}
		finished := e.Finished - b.finished[key]
		b.finished[key] = e.Finished
		s, slow := seen[bolt], e.Filled && finished < slowRows
		seen[bolt] = sighting{full: s.full || e.Full, slow: s.slow || slow, bypassed: s.bypassed || e.Steers && !slow && finished > 0}
	}
	helps := slices.ContainsFunc(branches, func(bolt string) bool { return !seen[bolt].full })
	for bolt, s := range seen {
		key := branch{x.First, bolt}
		b.paces[key] = b.paces[key].after(s, helps)
	}
	for _, e := range edges {
		x.Overdraw(e.To.First, b.paces[branch{x.First, e.To.Component}].backlog)
	}
}

// after takes one more look into account. A backlog starts if that helps some other branch, and lasts until it has been worked off.
func (p pace) after(s sighting, helps bool) pace {
	switch {
	case s.bypassed || !s.slow && (p.backlog == 0 || !s.full):
		return pace{}
	case p.slowLooks+1 >= patience && helps && s.full:
		p.backlog = maxBacklog
	}
	p.slowLooks++
	return p
}

// show reports as a backlog what would take a task longer than the patience.
func (b *backlogs) show(x *task.Executor) {
	waiting := x.Waiting()
	for _, t := range x.Own() {
		counts, before := t.Report().Counts, b.progress[t.ID]
		now := progress{settled: counts.Acked + counts.Failed + counts.Rejected}
		if uint64(waiting[t.ID]) > patience*(now.settled-before.settled) {
			now.behind = before.behind + 1
		}
		if b.progress[t.ID] = now; now.behind < patience {
			waiting[t.ID] = 0
		}
		boltOf(t).backlog.Inputs.Store(int64(waiting[t.ID]))
	}
}
