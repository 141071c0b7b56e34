package task

import (
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/rejects"
)

// A task is extended by parts, each of which has some of the interfaces here. Features and deliveries add them when the task is made,
// and they are called on its goroutine, in the order added.

// Lifecycle follows a task's instances.
type Lifecycle interface {
	// Making precedes a new instance, Made its Open, and Opened all else. An error has it tried again.
	Making() error
	Made() error
	Opened() error
	// Closing follows any call of Making, and precedes the instance's Close.
	Closing()
}

// NoLifecycle does nothing, for a part that needs only some of Lifecycle.
type NoLifecycle struct{}

func (NoLifecycle) Making() error { return nil }
func (NoLifecycle) Made() error   { return nil }
func (NoLifecycle) Opened() error { return nil }
func (NoLifecycle) Closing()      {}

// Inspector may have a bolt's inputs processed one at a time.
type Inspector interface {
	// Alert reports whether Inspect is wanted for every run. Otherwise it is called only for one whose tags are unusual.
	Alert() bool
	// Inspect reports whether the run's inputs must go through Around. The first time for a run, it may change the cursor's tags.
	Inspect(c *Cursor, first bool) bool
	// Around is given each input that is processed on its own. It calls process, Task.Conclude or Task.Skip.
	Around(process func())
}

// Outcome is how an input ended.
type Outcome uint8

// The outcomes.
const (
	Acked Outcome = iota
	Failed
	Rejected
	// Probed is for a probe that passed, and has been undone.
	Probed
)

// Observer is told of the inputs that are processed on their own or held.
type Observer interface {
	Executed(took time.Duration, err error)
	Settled(in *Input, outcome Outcome, cause error)
}

// SpoutObserver is told after a spout's Ack and Fail.
type SpoutObserver interface {
	SpoutSettled(info SpoutInfo, acked bool)
}

// Attender is called about once a pulse while the executor is busy, when it is nudged, and before it parks. It is never within a call of the task.
// It returns when it is next due at the latest.
type Attender interface{ Attend() time.Duration }

// Publisher is called whenever the task's counts are published, even within a call.
type Publisher interface{ Publish() }

// Staller is called as the executor parks in the midst of work, and what it returns when that ends.
type Staller interface{ Stalling() (resumed func()) }

// Receiver is shown each batch of its task's executor before that is processed, if that is the executor's first task.
type Receiver interface{ Received(b *dataflow.Batch) }

// Keeper has tuples that have yet to be processed or sent.
type Keeper interface {
	Kept(yield func([]Tag) bool)
}

type parts struct {
	all            []any
	lifecycles     []Lifecycle
	inspectors     []Inspector
	observers      []Observer
	spoutObservers []SpoutObserver
	attenders      []Attender
	publishers     []Publisher
	stallers       []Staller
	keepers        []Keeper
	receivers      []Receiver
}

func keep[T any](list *[]T, part any) {
	if p, ok := part.(T); ok {
		*list = append(*list, p)
	}
}

// Extend adds a part, before the task runs.
func (t *Task) Extend(part any) {
	p := &t.parts
	p.all = append(p.all, part)
	keep(&p.lifecycles, part)
	keep(&p.inspectors, part)
	keep(&p.observers, part)
	keep(&p.spoutObservers, part)
	keep(&p.attenders, part)
	keep(&p.publishers, part)
	keep(&p.stallers, part)
	keep(&p.keepers, part)
	keep(&p.receivers, part)
}

// Part returns a task's part of a type, or nil. Any goroutine may call it.
func Part[T any](t *Task) *T {
	for _, part := range t.parts.all {
		if found, ok := part.(*T); ok {
			return found
		}
	}
	return nil
}

// Parts returns those of a task's parts that have an interface.
func Parts[I any](t *Task) (found []I) {
	for _, part := range t.parts.all {
		keep(&found, part)
	}
	return found
}

// Mailbox takes values for a task's part from any goroutine.
type Mailbox[T any] struct {
	mu     sync.Mutex
	values []T
}

// Put adds a value, and has the task's Attenders called.
func (m *Mailbox[T]) Put(t *Task, value T) {
	m.mu.Lock()
	m.values = append(m.values, value)
	m.mu.Unlock()
	t.Exec.Nudge()
}

// Take removes all the values.
func (m *Mailbox[T]) Take() (values []T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	values, m.values = m.values, nil
	return values
}

// Feature is a worker's side of something that extends tasks.
type Feature interface{ Attach(t *Task) }

// Reminder is a Feature that is told of whatever may have lost its messages or marks: a new link, or a move.
type Reminder interface{ Remind() }

// Delivery is how one executor keeps the topology's guarantee. It is a BoltDelivery or a SpoutDelivery too.
type Delivery interface {
	// Attempt returns the id of the attempt at transactions that the executor is in, or 0 if there are none.
	Attempt() uint64
	// Hurry asks for what has been done to take effect soon.
	Hurry()
	// Store takes tuples that were set aside, and reports whether it could.
	Store(t *Task, records []rejects.Record) bool
	// Restarted follows a panic, before the task gets a new instance. It reports whether the delivery paces what may cause the next.
	Restarted(t *Task, err error) (paced bool)
}

// BoltDelivery is the Delivery of an executor of bolts.
type BoltDelivery interface {
	Delivery
	// Begin precedes all input.
	Begin()
	// Receive precedes each batch of a component, and Mark takes each mark.
	Receive(r *Runner, b *dataflow.Batch)
	Mark(sender int, m dataflow.Mark)
	// Rest is called when no input waits, and reports whether it did something. Status then says what holds once the executor has nothing else in hand.
	Rest() (again bool)
	Status(ended bool) dataflow.Status

	// Effects changes whenever a task changes managed state. Stepped reports whether the call of Process under way has,
	// and Undo takes that back if it can.
	Effects(t *Task) uint64
	Stepped(t *Task) bool
	Undo(t *Task) bool
	// Retains may take an input that has just failed, to try it again itself. Judge gets the others at the end of the call, since only then is it known which failed alone.
	Retains(t *Task, f *Failure) bool
	Judge(t *Task, failures []Failure)
	// CallFailed follows an error of a call that has no input.
	CallFailed(t *Task, err error)
}

// SpoutDelivery is the Delivery of an executor of spouts.
type SpoutDelivery interface {
	Delivery
	// Start precedes each instance of a spout.
	Start(s *Spout)
	// Turn is called between the spouts' turns, and reports whether they may emit.
	Turn() (mayEmit bool)
	// Tag appends the tags of an emit, and Sent takes the runs once they are routed. Both are called with the output locked.
	// A tuple that is tracked and gets no tree is acked by AckLater.
	Tag(s *Spout, tags []Tag, id uint64, tracked bool) []Tag
	Sent(runs []dataflow.Staged)
	// Collect calls the spout's Acked and Failed for the outcomes that are known.
	Collect(s *Spout)
	// Positions returns where a spout should resume.
	Positions(s *Spout) (conf.Positions, error)
	// Rest is called before the executor parks. It returns the status to show and when to wake, which is 0 if there is more to do.
	Rest(status dataflow.Status) (_ dataflow.Status, until time.Duration)
	// Stop calls close once it has taken the spouts' last positions.
	Stop(close func())
}
