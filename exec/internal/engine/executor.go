package engine

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/route"
)

// executor is one goroutine that runs some tasks of one component, and those fused into them.
// Its fields belong to that goroutine, except where a comment names another user.
type executor struct {
	outbox
	cursor
	beat uint32
	// observed means that some task has hooks; closely, that a tuple is taking the long way.
	observed, closely bool
	// wiring is for direct calls of fused tasks. It follows from closely and the count of instances made.
	wiring, instances uint64
	arena             arena
	// timed adds up the calls that were timed, so that a fused task's time is not its producer's too.
	timed, nextSample time.Duration
	// now is the time when the executor last looked; stalled is all that it has spent waiting on others.
	now, stalled time.Duration
	// resumed is when it last came back from a park or a yield.
	resumed   time.Duration
	nextSweep time.Duration
	timer     *time.Timer
	meter     route.Meter
	rejects   rejects
	frame     []byte
	spoutOutbox
	transacting
	clocks []*senderClock
	circling
	watching
	// parking is what the next park counts as.
	parking   occupation
	stopwatch stopwatch

	// These do not change, and anyone may read them.
	conf.Executor
	engine    *Engine
	component *conf.Component
	// tasks holds own and then those that are fused, each after its producer.
	tasks, own []*Task
	edges      map[int]*edge
	ctx        context.Context
	stop       context.CancelFunc
	done       chan struct{}

	// These are for the keeper: since when a component's code has run without a break, and on which run.
	busySince atomic.Int64
	runIndex  atomic.Int32
	abandoned atomic.Bool

	// The inbox's mu guards what follows, for the keeper and reports.
	*inbox
	current   delivery
	suspected suspicion
	published published
}

// published is the executor as reports see it.
type published struct {
	tasks               []conf.TaskReport
	idle, ended, active bool
}

func newEdges(e *Engine, from conf.Executor, wake chan<- struct{}) map[int]*edge {
	edges := map[int]*edge{}
	for _, consumer := range e.layout.receivers[from.Component] {
		for _, to := range e.layout.executors[consumer] {
			edges[to.First] = &edge{engine: e, from: from.First, to: to, senders: e.layout.senders[consumer],
				steers: true, back: e.layout.Back(from.Component, consumer), wake: wake}
			edges[to.First].joinCycle(from.Component)
		}
	}
	return edges
}

func newExecutor(e *Engine, place conf.Executor, in *inbox, edges map[int]*edge) *executor {
	x := &executor{
		Executor: place, engine: e, component: e.Topology.Component(place.Component), inbox: in, edges: edges,
		done: make(chan struct{}), timer: time.NewTimer(never), outbox: outbox{lanes: map[int]*lane{}, tight: true},
	}
	x.cycle, x.stopwatch.since = e.cycleOf(place.Component), e.now()
	x.ctx, x.stop = context.WithCancel(e.ctx)
	for to, edge := range edges {
		x.lanes[to] = newLane(edge)
	}
	for _, component := range append([]string{place.Component}, e.layout.guests[place.Component]...) {
		data := map[string]any{}
		for id := place.First; place.Has(id); id++ {
			t := newTask(x, e.layout.twin(id, component), data)
			x.tasks = append(x.tasks, t)
			x.published.tasks = append(x.published.tasks, conf.TaskReport{Task: t.id, Component: component, State: conf.TaskOpening})
		}
	}
	x.own = x.tasks[:place.Count]
	for _, t := range x.tasks {
		for _, declared := range t.component.Streams {
			t.streams[declared.Name] = newStream(t, declared)
			t.declared = append(t.declared, t.streams[declared.Name])
		}
	}
	return x
}

// carryFigures continues the figures and errors of the executor that had the same tasks in the attempt before.
func (x *executor) carryFigures(before *executor) {
	before.mu.Lock()
	defer before.mu.Unlock()
	for i, t := range x.tasks {
		was := before.published.tasks[i]
		t.counts, t.metered, t.ackedAtStart = was.Counts, was.Counts, was.Acked
		x.published.tasks[i].Counts, x.published.tasks[i].LastError, x.published.tasks[i].LastRejection = was.Counts, was.LastError, was.LastRejection
		t.reopened, t.wasFailing = before.tasks[i].everOpened.Load(), was.State == conf.TaskFailing
		t.everOpened.Store(t.reopened)
	}
}

// task returns one of the executor's tasks, fused or not.
func (x *executor) task(id int) *Task {
	if x.Has(id) {
		return x.own[id-x.First]
	}
	return x.tasks[slices.IndexFunc(x.tasks, func(t *Task) bool { return t.id == id })]
}

func (x *executor) run() {
	defer close(x.done)
	defer x.timer.Stop()
	defer signal(x.wake) // a successor may share it
	x.look()
	if x.component.Kind == conf.Spout {
		x.runSpouts()
	} else {
		x.runBolts()
	}
	x.busySince.Store(0)
	x.publishCounts()
}

func (x *executor) stopping() bool { return x.ctx.Err() != nil }

// look reads the clock, and tells the keeper that the executor is getting on.
func (x *executor) look() {
	x.now = x.engine.now()
	x.busySince.Store(int64(x.now))
}

func (x *executor) resume() {
	x.look()
	x.resumed = x.now
}

// yield shares the cores with links, reports and timers, unless the executor has only just got one. It returns how long it was away.
func (x *executor) yield() time.Duration {
	from := x.engine.now()
	if from-x.resumed < pulsePeriod/2 {
		return 0
	}
	runtime.Gosched()
	x.resume()
	return x.now - from
}

// park waits for a wake, a time or the order to stop, and reports whether to go on.
func (x *executor) park(until time.Duration) bool {
	x.busySince.Store(0)
	if x.parking != working {
		x.stopwatch.turn(x.parking, x.engine.now())
		defer func() { x.stopwatch.turn(working, x.now) }()
	}
	x.parking = working
	defer x.resume()
	var alarm <-chan time.Time
	if until != never {
		x.timer.Reset(until - x.engine.now())
		alarm = x.timer.C
	}
	select {
	case <-x.wake:
	case <-alarm:
	case <-x.ctx.Done():
	}
	return !x.stopping()
}

// stall parks in the midst of work, for credit or for the outside world. It calls no component's code.
// The time is nobody's fault here, so it does not count against held tuples. A spout must hold outboxMu.
func (x *executor) stall(until time.Duration) bool {
	if x.stopping() {
		return false
	}
	x.look()
	x.attendWatchers()
	if x.tellOfStuck(); x.holding() {
		x.sweep(false)
		until = min(until, x.nextSweep)
	}
	x.flush()
	x.publishCounts()
	if x.component.Kind == conf.Spout {
		x.outboxMu.Unlock()
		defer x.outboxMu.Lock()
	}
	if box := x.engine.Box; box.Watching() {
		defer box.Note(x.First, box.Note(x.First, 0)) // whatever crashes meanwhile, it is not this
	}
	from := x.now
	running := x.park(until)
	x.stalled += x.now - from
	return running
}

// pause stalls for a whole back-off, and reports whether to go on.
func (x *executor) pause(d time.Duration) bool {
	x.outboxMu.Lock()
	defer x.outboxMu.Unlock()
	for until := x.engine.now() + d; x.engine.now() < until; {
		if !x.stall(until) {
			return false
		}
	}
	return !x.stopping()
}

func (x *executor) publishCounts() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i, t := range x.tasks {
		moved := min(t.refusedLater, t.counts.Acked)
		t.counts.Acked, t.counts.Rejected, t.refusedLater = t.counts.Acked-moved, t.counts.Rejected+moved, t.refusedLater-moved
		x.published.tasks[i].Counts = t.counts
		t.publishMeter()
	}
}

// publishState says whether the executor has nothing in hand, and whether the end of input has passed it.
func (x *executor) publishState(idle, ended, active bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if ended != x.published.ended || active != x.published.active {
		signal(x.engine.changed)
	}
	x.published.idle, x.published.ended, x.published.active = idle, ended, active
}

// parkAsPublished parks after publishState. An executor is idle only while it is parked.
func (x *executor) parkAsPublished(until time.Duration) {
	x.parking = max(x.parking, idling)
	x.park(until)
	x.mu.Lock()
	x.published.idle = false
	x.mu.Unlock()
}

// endOutput passes the end of input on, behind all that was emitted.
func (x *executor) endOutput() {
	for _, e := range x.edges {
		e.end()
	}
}

func (x *executor) addTo(r *conf.Report) {
	x.mu.Lock()
	p := x.published
	for i, report := range p.tasks {
		report.Latencies = x.tasks[i].latencies.read()
		r.Tasks = append(r.Tasks, report)
	}
	r.Ready = r.Ready && !slices.ContainsFunc(p.tasks, func(t conf.TaskReport) bool {
		return t.State == conf.TaskOpening || t.State == conf.TaskCannotOpen
	})
	r.Idle = r.Idle && p.idle && x.empty() && !x.hasMail.Load()
	r.Ended = r.Ended && p.ended
	r.Active = r.Active || p.active
	x.mu.Unlock()
	for _, e := range x.edges {
		e.addTo(r)
	}
}
