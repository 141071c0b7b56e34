package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// SpoutOptions say which files a spout reads.
type SpoutOptions struct {
	// Paths are file names or globs, in which ** crosses folders. In an object store a folder stands for all below it.
	Paths []string
	// Store is nil for the node's disk.
	Store Store
	// Follow keeps the spout waiting for more files. Nil means false in local mode and true on a cluster.
	Follow *bool
	// FromEnd passes over the files that are there when the spout starts for the first time.
	FromEnd bool
}

// Place is a point between two records of a file.
type Place struct {
	// Offset rises through the file, in a unit of its format's.
	Offset int64
	// Header is what the records from there on stand under, if their format has such a thing.
	Header string
}

// Record is what a Scanner tells of a row.
type Record struct {
	// After is where a scanner would begin with the next record, or zero if none could.
	After Place
	// Content is the same for records that are, wherever they are read. It is good until the next record.
	Content string
	// Flaw is why the row must be rejected.
	Flaw error
}

// Scanner reads one file's records. Next adds a value for each field to an empty row, and returns io.EOF at the end.
// After any other error, the rest of the file is rejected.
type Scanner interface {
	Next(row *tuple.Row) (Record, error)
}

// Opener begins to read a file. A task reads one at a time.
type Opener func(file File, content io.ReaderAt, from Place) (Scanner, error)

// ErrUnfinished from an Opener means that a file lacks its end, and so may still be written.
var ErrUnfinished = errors.New("it is cut short")

// listTime bounds a look at the store before the spout runs.
const listTime = 10 * time.Second

// check fills in the store.
func (o *SpoutOptions) check() (err error) {
	if len(o.Paths) == 0 {
		return errors.New("paths must name at least one file")
	}
	given := o.Store
	for _, pattern := range o.Paths {
		if IsURL(pattern) != IsURL(o.Paths[0]) {
			return errors.New("paths must be all on a disk or all on S3; use a spout for each")
		} else if o.Store, err = storeFor(pattern, given); err != nil {
			return err
		} else if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf(`%q is not a valid glob; put \ before a [ or { that is part of a name`, pattern)
		}
	}
	return nil
}

// Each calls a function for the files that the paths match now, until it returns false. It is for a look before the spout runs.
func (o SpoutOptions) Each(call func(file File, open func() (Reader, error)) bool) error {
	if err := o.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), listTime)
	defer cancel()
	for _, pattern := range o.Paths {
		err := o.Store.List(ctx, pattern, func(file File) error {
			if !call(file, func() (Reader, error) { return o.Store.Open(ctx, file) }) {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

var errEnough = errors.New("enough")

// AddSpout adds a reliable spout of the records of files that arrive whole, in any order. Its tasks share out the files, and each calls newOpener.
func AddSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions, fields []string, newOpener func(*topology.Task) (Opener, error),
) (*topology.Component[topology.None, topology.Tuple], error) {
	if err := options.check(); err != nil {
		return nil, &conf.Problem{Component: id, Key: "paths", Message: err.Error()}
	}
	c := topology.AddSpout(t, id, parallelism, func() *spout {
		return &spout{options: options, newOpener: newOpener, schema: tuple.Schema{Component: id, Stream: conf.DefaultStream, Fields: fields}}
	}).Outputs(fields...).Stateless().StartsAt(map[bool]string{false: "beginning", true: "end"}[options.FromEnd])
	if options.Store == (disk{}) {
		c.Reads(options.Paths...)
	}
	return c, nil
}

const (
	// transactionRoom is these spouts' share of the bytes of positions that one transaction can commit.
	transactionRoom = 192 << 10
	// Reading pauses when this much waits behind the oldest step that has not been acked.
	mostWaiting, mostWaitingBytes = 1 << 18, 128 << 20
)

type spout struct {
	options   SpoutOptions
	newOpener func(*topology.Task) (Opener, error)
	schema    tuple.Schema
	task      *topology.Task
	follower  *follower
	// scope begins the names of its positions, and index is its place among the tasks that share those.
	scope        string
	index, tasks int

	batches chan batch
	last    batch
	stop    context.CancelFunc
	running sync.WaitGroup

	// window has the steps from the oldest that has not been acked, whose id is first. Those before unsent have been taken.
	window        []step
	first, unsent uint64
	bytes         int
	failed        []uint64
	partition     string

	acked  positions
	latest latest
	// moved has the groups that must be saved, and taken about the bytes of those. Started means that the start mark may be.
	moved       map[int]bool
	taken, room int
	started     bool
}

func (s *spout) Open(task *topology.Task) (err error) {
	s.task, s.index, s.tasks, s.stop = task, task.Index(), task.Count(), func() {}
	s.batches, s.moved, s.last.behind = make(chan batch, 1), map[int]bool{}, []string{"unread"}
	wired := task.Topology()
	if wired.Component(task.Component()).On.EveryNode {
		s.scope, s.index, s.tasks = task.Node()+":", 0, 1
	}
	spouts := 0
	for _, c := range wired.Components {
		if c.Rewinds {
			spouts++
		}
	}
	s.room = transactionRoom / max(spouts, 1) / task.Count()
	s.follower = &follower{SpoutOptions: s.options, follow: !task.Local(), owns: func(group int) bool { return group%s.tasks == s.index }}
	if s.options.Follow != nil {
		s.follower.follow = *s.options.Follow
	}
	if s.follower.open, err = s.newOpener(task); err != nil || s.follower.follow || s.index > 0 || task.Run() != "" && !task.StartsFromEmpty() {
		return err
	}
	return s.checkMatches()
}

// checkMatches refuses a pattern that matches nothing. An outage is for the follower to wait out.
func (s *spout) checkMatches() error {
	for _, pattern := range s.options.Paths {
		found := false
		err := SpoutOptions{Paths: []string{pattern}, Store: s.options.Store}.Each(func(File, func() (Reader, error)) bool {
			found = true
			return false
		})
		if err != nil && s.options.Store == (disk{}) {
			return err
		} else if err == nil && !found {
			return fmt.Errorf("no file matches %s", pattern)
		}
	}
	return nil
}

// startMark is a position that says only that this task has passed over the files of the first start.
func (s *spout) startMark() string { return fmt.Sprintf("%sstarted/%d/%d", s.scope, s.tasks, s.index) }

func (s *spout) Seek(saved topology.Positions) (err error) {
	if s.acked, err = loadPositions(saved, s.scope, s.follower.owns); err != nil {
		return err
	}
	s.started = !s.options.FromEnd
	siblings := fmt.Sprintf("%sstarted/%d/", s.scope, s.tasks) // which may only just have started
	for name := range saved {
		s.started = s.started || name == s.startMark() || strings.HasPrefix(name, s.scope+"started/") && !strings.HasPrefix(name, siblings)
	}
	ctx, stop := context.WithCancel(s.task.Context())
	s.stop, s.follower.read, s.follower.skipping = stop, s.acked.clone(), !s.started
	s.follower.hand = func(b batch) {
		select {
		case s.batches <- b:
			s.task.Wake()
		case <-ctx.Done():
		}
	}
	s.running.Go(func() { s.follower.run(ctx) })
	return nil
}

// Next emits one record, or all that have no position between them.
func (s *spout) Next(_ context.Context, out *topology.SpoutOut[topology.Tuple]) error {
	if len(s.failed) > 0 {
		s.emit(s.failed[0], out)
		s.failed = s.failed[1:]
		return nil
	}
	for within := false; s.unsent < s.first+uint64(len(s.window)) || s.take(); {
		id, next := s.unsent, &s.window[s.unsent-s.first]
		if !within && !s.admit(next) {
			return nil
		}
		if s.unsent++; next.kind != emitStep && next.kind != rejectStep {
			s.advance()
			continue
		}
		within = next.joined
		if s.emit(id, out); !within {
			return nil
		}
	}
	if s.last.ended {
		return io.EOF
	} else if s.last.err != nil {
		return topology.Unavailable(errors.New(s.last.err.Error())) // only its text, which cannot pass for io.EOF
	}
	return nil
}

// admit reports whether a step's group still fits the transaction. Otherwise it waits until positions have been taken.
func (s *spout) admit(next *step) bool {
	group := next.key.group()
	if s.task.Run() == "" || next.kind == startStep || s.moved[group] && next.path == s.partition {
		return true
	} else if s.taken > s.room {
		return false
	}
	if s.taken += next.after.size(); !s.moved[group] {
		for _, p := range s.acked[group] {
			s.taken += p.size()
		}
	}
	s.moved[group] = true
	return true
}

// take adds batches to the window until one has a step, and reports whether one had.
func (s *spout) take() bool {
	for len(s.window) < mostWaiting && s.bytes < mostWaitingBytes {
		select {
		case b := <-s.batches:
			if b.note != s.last.note {
				s.task.SetNote(b.note)
			}
			if s.last = b; len(s.window) == 0 {
				s.window = b.steps
			} else {
				s.window = append(s.window, b.steps...)
			}
			for i := range b.steps {
				s.bytes += len(b.steps[i].encoded)
			}
			if len(b.steps) > 0 {
				return true
			}
		default:
			return false
		}
	}
	return false
}

func (s *spout) emit(id uint64, out *topology.SpoutOut[topology.Tuple]) {
	next := &s.window[id-s.first]
	if next.path != s.partition {
		s.partition = next.path
		out.Partition(next.path)
	}
	if next.kind == emitStep {
		out.Emit(id, tuple.New(&s.schema, 0, next.encoded))
		return
	}
	encoded := next.encoded
	if encoded == "" {
		var row tuple.Row
		for range s.schema.Fields {
			row.Nil()
		}
		nulls, _ := row.Encoded() // they cannot fail
		encoded = string(nulls)
	}
	out.Reject(id, tuple.New(&s.schema, 0, encoded), next.flaw)
}

func (s *spout) Ack(id uint64) {
	s.window[id-s.first].kind = moveStep
	s.advance()
}

func (s *spout) Fail(id uint64) { s.failed = append(s.failed, id) }

// advance moves positions past an unbroken run of acked steps.
func (s *spout) advance() {
	for ; s.first < s.unsent && s.window[0].kind >= moveStep; s.window, s.first = s.window[1:], s.first+1 {
		done := &s.window[0]
		switch s.bytes -= len(done.encoded); {
		case done.kind == startStep:
			s.started = true
		case done.kind == forgetStep:
			s.settleLatest()
			s.acked.forget(done.key)
			s.moved[done.key.group()] = true
		case !done.joined:
			if done.key != s.latest.key {
				s.settleLatest()
			}
			s.latest = latest{done.key, done.after, true}
		}
	}
}

// latest is the position that moved last. It is put with the others only when that is needed.
type latest struct {
	key fileKey
	position
	set bool
}

func (s *spout) settleLatest() {
	if l := &s.latest; l.set {
		s.acked.set(l.key, l.position)
		s.moved[l.key.group()], l.set = true, false
	}
}

func (s *spout) Positions() topology.Positions {
	s.settleLatest()
	changed := topology.Positions{}
	for group := range s.moved {
		changed[groupName(s.scope, group)] = s.acked.encode(group)
	}
	if s.started {
		changed[s.startMark()] = []byte{positionFormat}
	}
	clear(s.moved)
	s.taken = 0
	return changed
}

func (s *spout) Backlog() []string {
	behind := slices.Clone(s.last.behind)
	if waiting := s.window[s.unsent-s.first:]; len(waiting) > 0 {
		behind = append(behind, waiting[0].path, waiting[len(waiting)-1].path)
	}
	return behind
}

// Lag counts whole files.
func (s *spout) Lag() (lag topology.Lag, known bool) {
	return topology.Lag{Bytes: s.last.unread}, !slices.Contains(s.last.behind, "unread")
}

func (s *spout) Close() error {
	s.stop()
	s.running.Wait()
	return nil
}
