package checkpointed

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// spouts sends a barrier whenever the coordinator calls for one. A spout that rewinds is acked at once, since its positions
// commit with all else. Any other outlives a rollback, and is acked on commit or else failed.
type spouts struct{ executor }

// source is one instance of a spout.
type source struct {
	// awaiting holds the ids of each transaction that has not settled, oldest first.
	awaiting []emittedIn
	// next is the tag of the next emit: its partition, and its place.
	next  task.Tag
	saved conf.Positions
	acked []uint64
	// current is the name of the partition, and named has some that the transaction has had.
	current string
	named   []string
}

type emittedIn struct {
	number uint64
	ids    []uint64
}

func sourceOf(s *task.Spout) *source { return s.Tracker.(*source) }

func ownPartition(t *task.Task) uint64 { return txn.Partition(t.Component.ID, string(rune(t.Index()))) }

// SetPartition names the partition of a spout's later emits.
func SetPartition(t *task.Task, name string) {
	if p := Of(t); p != nil && p.x.delivery.partitioned {
		from := sourceOf(t.Spout)
		if from.next.Source, from.current = txn.Partition(t.Component.ID, name), name; len(from.named) < txn.MaxNames && !slices.Contains(from.named, name) {
			from.named = append(from.named, name)
		}
	}
}

func (x *spouts) lasts() bool { return outlivesRollback(x.Tasks[0].Component) }

func (x *spouts) Start(s *task.Spout) {
	s.Tracker = &source{next: task.Tag{Source: ownPartition(s.Task)}, saved: conf.Positions{}}
}

func (x *spouts) Restarted(t *task.Task, err error) (paced bool) {
	if !x.lasts() {
		x.spoil(t, err)
	}
	return false
}

func (x *spouts) Tag(s *task.Spout, tags []task.Tag, id uint64, tracked bool) []task.Tag {
	if tracked {
		s.AckLater(id)
	}
	if x.delivery.partitioned {
		next := &sourceOf(s).next
		tags = append(tags, *next)
		next.Sequence++
	}
	return tags
}

func (x *spouts) Sent(runs []dataflow.Staged) { x.ReportSent(runs) }

func (x *spouts) Turn() (mayEmit bool) {
	if a := x.delivery.attempt.Load(); a != x.attempt && x.lasts() {
		x.follow(a)
	}
	if x.number == 0 && !x.begin() {
		return false
	}
	for _, p := range x.parts {
		p.catchUp()
	}
	for b := x.called(); b != nil && x.spoiled == nil && x.cut(b); {
		b = x.called()
	}
	if x.spoiled != nil && !x.rolledBack {
		x.rollBack(0)
	}
	x.followTrial()
	heldBack := x.parts[0].HeldBack() && x.Tasks[0].Component.Function == ""
	return !heldBack && !x.attempt.over() && x.Now-x.since < txn.Patience
}

// follow takes the executor into the next attempt. What had not committed is failed.
func (x *spouts) follow(a *attempt) {
	base := max(x.attempt.settled.Load(), x.attempt.committed.Load())
	x.StoreRejects()
	x.attempt, x.progress = a, progress{emitted: x.emitted}
	for _, t := range x.Tasks {
		s, from := t.Spout, sourceOf(t.Spout)
		awaiting := append(from.awaiting, emittedIn{number: base + 1, ids: s.Instant})
		from.awaiting, s.Instant = nil, nil
		for _, emitted := range awaiting {
			if emitted.number <= base {
				from.awaiting = append(from.awaiting, emittedIn{ids: emitted.ids})
			} else if t.Spout == s && t.Opened() {
				t.Recover(task.Guarded(func() error {
					for _, id := range emitted.ids {
						s.Failed(s.Recall(id))
					}
					return nil
				}))
			}
		}
	}
}

func (x *spouts) Collect(s *task.Spout) {
	from := sourceOf(s)
	if from.acked = from.acked[:0]; s.Component.Rewinds {
		from.acked, s.Instant = s.Instant, from.acked
	}
	for settled := x.attempt.settled.Load(); len(from.awaiting) > 0 && from.awaiting[0].number <= settled; from.awaiting = from.awaiting[1:] {
		from.acked = append(from.acked, from.awaiting[0].ids...)
	}
	for _, id := range from.acked {
		s.Acked(id)
	}
}

// cut ends a transaction, and reports whether it could.
func (x *spouts) cut(b *txn.Barrier) bool {
	moved := conf.Positions{}
	for _, t := range x.Tasks {
		t.Recover(t.Spout.Collect())
		t.Recover(task.Guarded(func() error {
			x.describe(t.Spout, b)
			notePositions(t.Spout, moved)
			return nil
		}))
		if u := task.Part[uncommitted](t); u != nil {
			u.cut(b.Number)
		}
		if s := t.Spout; len(s.Instant) > 0 {
			sourceOf(s).awaiting, s.Instant, x.Worked = append(sourceOf(s).awaiting, emittedIn{b.Number, s.Instant}), nil, true
		}
	}
	slices.Sort(b.Behind)
	outcome, changes := x.seal(b)
	x.WithOutput(func() { outcome.HeldBack = x.Tight() })
	if len(moved) > 0 {
		outcome.Positions = map[string]conf.Positions{x.Component: moved}
	}
	return x.pass(b, outcome, changes)
}

// describe adds to a barrier how far a spout has come.
func (x *spouts) describe(s *task.Spout, b *txn.Barrier) {
	if !s.Exhausted || s.Pending > 0 {
		b.Flags |= txn.Unended
	}
	if x.Shared.Resending.Load() { // resent tuples come in no order of time
		b.Flags |= txn.Unended | txn.Lagging
	}
	drained := s.Drained
	if s.Drained = false; !x.delivery.partitioned || s.Exhausted {
		return
	}
	if !s.Active || s.Failing() {
		b.Flags |= txn.Unread
	}
	from := sourceOf(s)
	if from.current == "" {
		b.Name(ownPartition(s.Task), fmt.Sprintf("spout %q", s.Component.ID))
	}
	for _, name := range from.named {
		namePartition(s, name, b)
	}
	if from.named = from.named[:0]; from.current != "" {
		from.named = append(from.named, from.current)
	}
	if s.Instance.Backlog != nil && (s.Active || s.Sought) {
		for _, name := range s.Instance.Backlog() {
			namePartition(s, name, b)
			b.Behind = append(b.Behind, txn.Partition(s.Component.ID, name))
		}
	} else if !drained || !s.Active {
		b.Behind = append(b.Behind, ownPartition(s.Task))
	}
}

// namePartition leaves out what follows a #, with which a spout tells apart partitions that people know by one name.
func namePartition(s *task.Spout, name string, b *txn.Barrier) {
	if len(b.Names) < txn.MaxNames {
		shown, _, _ := strings.Cut(name, "#")
		b.Name(txn.Partition(s.Component.ID, name), fmt.Sprintf("%.200q of spout %q", shown, s.Component.ID))
	}
}

func notePositions(s *task.Spout, moved conf.Positions) {
	if !s.Opened() || !s.Sought {
		return
	}
	saved := sourceOf(s).saved
	for partition, position := range s.Instance.Positions() {
		switch was, ok := saved[partition]; {
		case position == nil && ok:
			delete(saved, partition)
			moved[partition] = nil
		case position != nil && (!ok || !bytes.Equal(was, position)):
			saved[partition], moved[partition] = bytes.Clone(position), bytes.Clone(position)
		}
	}
}

func (x *spouts) Positions(s *task.Spout) (conf.Positions, error) {
	saved, err := s.SavedPositions()
	maps.DeleteFunc(saved, func(_ string, position []byte) bool { return position == nil })
	for partition, position := range saved { // so that a commit carries only those that have moved since
		sourceOf(s).saved[partition] = bytes.Clone(position)
	}
	return saved, err
}

func (x *spouts) Rest(status dataflow.Status) (_ dataflow.Status, until time.Duration) {
	if x.called() != nil && x.number != 0 && x.spoiled == nil || x.lasts() && x.delivery.attempt.Load() != x.attempt {
		return status, 0
	}
	settled, endSettled := x.settledUp()
	for _, t := range x.Tasks {
		s, awaiting := t.Spout, sourceOf(t.Spout).awaiting
		if len(s.Instant) > 0 && !x.lasts() || len(awaiting) > 0 && awaiting[0].number <= x.attempt.settled.Load() {
			return status, 0
		}
		if !s.MayEmit() && (x.emitted != x.Emitted() || s.Exhausted && s.Pending == 0 && x.endedAt == 0) {
			x.Hurry() // it has nothing more for this transaction
		}
	}
	status.Idle, status.Ended = status.Idle && settled, status.Ended && endSettled
	return status, never
}

func (x *spouts) Stop(closeSpouts func()) { closeSpouts() }
