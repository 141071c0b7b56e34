package nimbus

import (
	"reflect"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/scheduler/trial"
)

// staleAfter is the age at which a report says nothing about the present.
const staleAfter = 3 * time.Second

// restLimit is the longest that a cluster at rest goes without a full round.
const restLimit = time.Second

// view is one look at the cluster.
type view struct {
	now     time.Time
	state   *fsm.State
	nodes   []scheduler.Node
	alive   map[string]bool
	figures stats.Figures
	// answering holds the suspects that may be alive, and gone the dead nodes that have none.
	answering map[suspect]bool
	gone      map[string]bool
}

// watched returns the runs whose figures are needed. A cluster at rest has none, and so costs no traffic.
func (v view) watched() (runs []fsm.Run) {
	for _, run := range v.state.Runs {
		if (run.Phase == fsm.Active || run.Phase == fsm.Reserved) && !run.Settling && !run.OnTrial() && !v.onDeadNode(run) {
			continue
		}
		runs = append(runs, run)
		if old, replacing := v.state.Runs[run.Replaces]; replacing { // its traffic places the new version
			runs = append(runs, old)
		}
	}
	return runs
}

// urgent is true while spouts are paused for a step that Nimbus has yet to take.
func (v view) urgent() bool {
	for _, run := range v.state.Runs {
		if run.Phase == fsm.Standby || run.Settling || run.OnTrial() {
			return true
		}
	}
	return false
}

func (v view) onDeadNode(run fsm.Run) bool {
	return slices.ContainsFunc(run.Assignment.Workers, func(w conf.Worker) bool { return v.missing(w.Node) })
}

// missing reports whether a node is dead, and no operator has said to go on without it.
func (v view) missing(node string) bool { return !v.alive[node] && !v.state.Retired(node) }

// reports returns the fresh reports of the run's current generation.
func (v view) reports(run fsm.Run) []stats.Report {
	var reports []stats.Report
	for _, worker := range run.Assignment.Workers {
		f := v.figures.Of(run.ID, worker)
		if f != nil && f.Report != nil && f.Age < staleAfter && f.Report.Generation == run.Assignment.Generation {
			reports = append(reports, *f.Report)
		}
	}
	return reports
}

func (v view) ready(run fsm.Run) bool {
	reports := v.reports(run)
	return len(reports) == len(run.Assignment.Workers) && !slices.ContainsFunc(reports, func(r stats.Report) bool { return !r.Ready })
}

// planner turns views into commands. It remembers only observations: losing them restarts a wait, and no more.
type planner struct {
	watches map[string]*watch
	// The nodes have been seenNodes since nodesSince.
	seenNodes  []scheduler.Node
	nodesSince time.Time
	// calmSince is when a round last found nothing to do and nothing to wait for, or zero if the last did.
	calmSince time.Time
}

// watch is what has been seen of a run in its present phase.
type watch struct {
	phase    fsm.Phase
	settling uint64
	// since is on the leader's own clock, so skew between nodes cannot cut a wait short.
	since time.Time
	// readySince is zero unless every worker is ready.
	readySince time.Time
	quiet      quietWatch
	judge      trial.Judge
	// worked is how long after since a task was last seen at work on opening.
	worked time.Duration
	// renewed is when a successor was last proposed for it.
	renewed time.Time
	// stuck is why its last plan could not be stored.
	stuck string
}

func (p *planner) steady(v view) bool { return v.now.Sub(p.nodesSince) >= steadyAfter }

// rests reports whether a round can be left out, since it would find what the last one did.
func (p *planner) rests(v view) bool {
	if v.now.Sub(p.calmSince) >= restLimit || len(p.watches) != len(v.state.Runs) || !reflect.DeepEqual(p.seenNodes, v.nodes) {
		return false
	}
	for id := range v.state.Runs {
		if p.watches[id] == nil {
			return false
		}
	}
	return len(v.watched()) == 0
}

func (p *planner) decide(v view) []fsm.Command {
	if !reflect.DeepEqual(p.seenNodes, v.nodes) {
		p.seenNodes, p.nodesSince = v.nodes, v.now
	}
	plans := scheduler.Plan(v.nodes, v.topologies(p.steady(v)))

	var commands []fsm.Command
	watches := map[string]*watch{}
	for _, run := range sortedRuns(v.state) {
		w := p.watches[run.ID]
		if w == nil || w.phase != run.Phase || w.settling != settlingAt(run) {
			w = &watch{phase: run.Phase, settling: settlingAt(run), since: v.now}
		}
		watches[run.ID] = w
		var command fsm.Command
		if plan, changed := plans[run.ID]; changed && !v.outlivesDaemon(run) {
			command = v.reassign(run, plan, w)
		} else {
			w.stuck = ""
			command = v.advance(run, w)
		}
		if command != nil {
			commands = append(commands, command)
		}
	}
	p.watches, p.calmSince = watches, time.Time{}
	if len(plans) == 0 && p.steady(v) && len(v.watched()) == 0 {
		p.calmSince = v.now
	}
	return commands
}

// stuck returns, by run, why its plan cannot be stored.
func (p *planner) stuck() map[string]string {
	reasons := map[string]string{}
	for run, w := range p.watches {
		if w.stuck != "" && w.phase != fsm.Starting {
			reasons[run] = w.stuck
		}
	}
	return reasons
}

// settlingAt returns the generation of a run that is settling, and otherwise 0. The waits before and after its move are apart.
func settlingAt(run fsm.Run) uint64 {
	if !run.Settling {
		return 0
	}
	return run.Assignment.Generation
}

// outlivesDaemon reports whether the run's workers on a silent node are still at work.
// A worker is ready only while it is linked to every other, so a peer can vouch for them, but a link takes seconds to time out.
func (v view) outlivesDaemon(run fsm.Run) bool {
	suspects := v.suspects(run)
	answered := len(suspects) > 0 && !slices.ContainsFunc(suspects, func(s suspect) bool { return !v.answers(s) })
	linked := slices.ContainsFunc(v.reports(run), func(r stats.Report) bool { return r.Ready })
	linked = linked && !slices.ContainsFunc(run.Assignment.Workers, func(w conf.Worker) bool { return v.gone[w.Node] })
	return hasEmitted(run) && v.onDeadNode(run) && (linked || answered)
}

func hasEmitted(run fsm.Run) bool { return run.Phase == fsm.Active || run.Phase == fsm.Draining }

func (v view) advance(run fsm.Run, w *watch) fsm.Command {
	waited, reports := v.now.Sub(w.since), v.reports(run)
	complete := len(reports) == len(run.Assignment.Workers)
	switch run.Phase {
	case fsm.Starting:
		return v.start(run, w)
	case fsm.Active:
		if run.OnTrial() && !run.Settling {
			return v.judge(run, w)
		}
		// A worker that changes its assignment fails the trees that are open, so all must have done so.
		if run.Settling && (v.ready(run) || waited >= settleLimit) {
			return fsm.Settle{Run: run.ID, Generation: run.Assignment.Generation, Undo: true}
		}
	case fsm.Draining:
		next, _ := v.state.Successor(run.ID)
		owes := next.Phase == fsm.Standby && next.CheckOwed(run, v.state.Kept[run.Topology.Name].Ledger.Owing) != nil
		drained := complete && w.quiet.observe(reports) && !owes
		if drained || waited >= run.Wait {
			return fsm.Stop{Run: run.ID, Drained: drained}
		}
	case fsm.Stopping:
		if v.exited(run) && !slices.ContainsFunc(v.suspects(run), v.answers) {
			return fsm.End{Run: run.ID}
		}
	}
	return nil
}

// exited reports whether each live node of the run has seen the order to stop and has no worker of it left.
func (v view) exited(run fsm.Run) bool {
	return !slices.ContainsFunc(run.Assignment.Workers, func(w conf.Worker) bool {
		return v.alive[w.Node] && (v.figures[w.Node].Seen < run.PhaseIndex || v.figures.Of(run.ID, w) != nil)
	})
}
