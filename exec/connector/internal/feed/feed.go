// Package feed makes a reliable, rewindable spout of a reader that blocks.
package feed

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/exec/topology"
)

// Record is one step through a partition.
type Record[O any] struct {
	// After is where Partition resumes once this record, and all before it, are acked.
	Partition, After string
	Value            O
	// Silent means that it only moves the position. With a Flaw it is set aside, not emitted.
	Silent bool
	Flaw   error
}

// Batch is what one read found.
type Batch[O any] struct {
	Records []Record[O]
	// Spare, if set, gets the memory of Records once they have been copied.
	Spare *Spare[O]
	// Behind lists the partitions that have more to read at once.
	Behind []string
	// Ended means that no more will ever come.
	Ended bool
	// Whole has the records emitted together, so that no transaction ends among them.
	Whole bool
	// Note is shown by `gale status`.
	Note string
	// Lag, if the source tells, is how many records it has beyond these or, with InBytes, how many bytes.
	Lag     *int64
	InBytes bool
}

// Reader reads one task's partitions. A reader may also be a Publisher and a Surveyor.
type Reader[O any] interface {
	// Seek comes first, and does no I/O.
	Seek(saved topology.Positions) error
	// Read returns within a few seconds, with no records if there are none.
	// After an error it is called again, and goes on from the last batch that it returned.
	Read(ctx context.Context) (Batch[O], error)
	Close() error
}

// Add adds a spout whose tasks each call open, which does not wait for a server.
func Add[O any](t *topology.Topology, id string, parallelism int, open func(*topology.Task) (Reader[O], error)) *topology.Component[topology.None, O] {
	return AddFormed(t, id, parallelism, func() Form[O, O] { return asEmitted[O]{} }, open)
}

// AddFormed is Add for a reader whose records have a Form of their own. Each task calls newForm.
func AddFormed[V, O any](t *topology.Topology, id string, parallelism int, newForm func() Form[V, O],
	open func(*topology.Task) (Reader[V], error),
) *topology.Component[topology.None, O] {
	return topology.AddSpout(t, id, parallelism, func() *spout[V, O] { return &spout[V, O]{open: open, window: window[V, O]{form: newForm()}} }).Stateless()
}

// Pause waits for that long, or until the context ends.
func Pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// silence is how long a Read may take before its source is no longer known to have been read to its end.
const silence = 5 * time.Second

type outcome[O any] struct {
	Batch[O]
	err error
}

type spout[V, O any] struct {
	open    func(*topology.Task) (Reader[V], error)
	task    *topology.Task
	reader  Reader[V]
	read    chan outcome[V]
	stop    context.CancelFunc
	running sync.WaitGroup
	backlog backlog

	window[V, O]
	// last is the latest outcome, whose records have gone to the window.
	last      outcome[V]
	heard     time.Time
	failed    []uint64
	partition string
	published *publication
}

func (s *spout[V, O]) Open(task *topology.Task) (err error) {
	s.task, s.read, s.stop = task, make(chan outcome[V], 1), func() {}
	s.last.Behind = []string{"unread"} // watermarks wait for the first read
	s.reader, err = s.open(task)
	return err
}

func (s *spout[V, O]) Seek(saved topology.Positions) error {
	if err := s.reader.Seek(saved); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(s.task.Context())
	s.stop = stop
	s.running.Go(func() { s.fetch(ctx) })
	if publisher, ok := s.reader.(Publisher); ok {
		s.published = &publication{Publisher: publisher, log: s.task.Log()}
		s.running.Go(func() { s.published.run(ctx) })
	}
	return nil
}

func (s *spout[V, O]) fetch(ctx context.Context) {
	for {
		batch, err := s.reader.Read(ctx)
		if ctx.Err() != nil || !s.hand(ctx, outcome[V]{batch, err}) || batch.Ended {
			return
		} else if err != nil {
			Pause(ctx, time.Second)
		}
	}
}

// Next emits one record, so that the engine's limit on tuples in flight is exact, or one batch that is Whole.
func (s *spout[V, O]) Next(_ context.Context, out *topology.SpoutOut[O]) error {
	for len(s.failed) > 0 {
		id := s.failed[0]
		if s.failed = s.failed[1:]; s.emit(id, out) {
			return nil
		}
	}
	for s.unsent < s.next() || s.take() {
		emitted := false
		for ; s.unsent < s.next() && (!emitted || s.last.Whole); s.unsent++ {
			emitted = s.emit(s.unsent, out) || emitted
		}
		if emitted {
			return nil
		}
	}
	if s.release(); s.last.Ended {
		return io.EOF
	} else if s.last.err != nil {
		// Only its text: a closed connection's io.EOF must not pass for the source's end.
		return topology.Unavailable(errors.New(s.last.err.Error()))
	}
	return nil
}

// take moves the next batch into the window, if there is one and there is room.
func (s *spout[V, O]) take() bool {
	if s.full() {
		return false
	}
	select {
	case o := <-s.read:
		s.add(o.Records)
		s.backlog.onTheWay.Add(-o.tuples())
		o.Spare.put(o.Records)
		if o.Records = nil; o.err != nil {
			o.Batch = s.last.Batch
		}
		if o.Note != s.last.Note {
			s.task.SetNote(o.Note)
		}
		s.last, s.heard = o, time.Now()
		return true
	default:
		return false
	}
}

func (s *spout[V, O]) emit(id uint64, out *topology.SpoutOut[O]) (emitted bool) {
	r := s.unacked(id)
	if r == nil {
		return false
	}
	if r.Partition != s.partition {
		s.partition = r.Partition
		out.Partition(r.Partition)
	}
	s.form.Emit(out, id, r)
	return true
}

func (s *spout[V, O]) Ack(id uint64)  { s.ack(id) }
func (s *spout[V, O]) Fail(id uint64) { s.failed = append(s.failed, id) }

func (s *spout[V, O]) Backlog() []string {
	behind := slices.Clone(s.last.Behind)
	if time.Since(s.heard) > silence {
		behind = append(behind, "unread")
	}
	for id := max(s.unsent, s.first); id < s.next(); id++ {
		if r := s.unacked(id); r != nil && !slices.Contains(behind, r.Partition) {
			behind = append(behind, r.Partition)
		}
	}
	return behind
}

func (s *spout[V, O]) Positions() topology.Positions {
	moved, positions := s.takeMoved(), topology.Positions{}
	for partition, position := range moved {
		positions[partition] = []byte(position)
	}
	if s.published != nil && len(moved) > 0 {
		current, _ := s.task.Progress()
		s.published.await(current, moved)
	}
	s.release()
	return positions
}

func (s *spout[V, O]) release() {
	if s.published != nil {
		_, committed := s.task.Progress()
		s.published.release(committed)
	}
}

func (s *spout[V, O]) Close() error {
	s.stop()
	s.running.Wait()
	if s.release(); s.published != nil {
		s.published.flush(context.Background())
	}
	return s.reader.Close()
}
