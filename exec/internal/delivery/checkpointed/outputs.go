package checkpointed

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/tuple"
)

// The kinds of output.
const (
	outputPrepared = 'p'
	outputRejected = 'r'
	outputHeld     = 'h'
)

const outputChunk = 1 << 20

// MaxOwed bounds the output that waits for one task's sink. Up to that, a sink that is down holds up nothing else.
const MaxOwed = 128 << 20

// output is what a transaction has for the outside world. It is stored with the state, from before the commit
// until after it has been applied, so it is applied at least once and never too soon.
type output struct {
	task.Transaction
	kind   byte
	data   []byte
	chunks int
	// rejected is data as it was before it was encoded, unless the output was restored.
	rejected []rejects.Record
	// done is how far its committer has said that it is, and storedDone what has been stored of that.
	done, storedDone uint64
	// sharers is that of the task that prepared it.
	sharers uint64
}

// progressChunk holds an output's done, in place of data.
const progressChunk = math.MaxUint32

// Partly is the error of a Commit that has come that far, and is to be called again.
type Partly uint64

func (p Partly) Error() string { return fmt.Sprintf("it has written %d so far", uint64(p)) }

// ErrUnderWay is the error of a Commit that writes beside its task, and is to be called again.
var ErrUnderWay = errors.New("the write is under way")

// underWayPoll bounds the wait for such a Commit, whose wake another wait may have taken.
const underWayPoll = 25 * time.Millisecond

// Written returns the last Partly of the output that a task's Commit has been given, or 0.
func Written(t *task.Task) uint64 {
	if p := Of(t); p != nil && len(p.outputs.stored) > 0 {
		return p.outputs.stored[0].done
	}
	return 0
}

// inputsTurn is how long input goes first after a Commit has come only partly.
const inputsTurn = 100 * time.Millisecond

// outputs are one task's.
type outputs struct {
	part *Part
	// Those in fresh are of the transaction under way, as is rejected. Those in applied are still to be deleted.
	fresh, stored, applied []output
	rejected               []rejects.Record
	// owed is the size of the data in stored.
	owed int
	// failures counts those in a row of the oldest, which is tried again at retryAt.
	failures int
	retryAt  time.Duration
	// resumeAt is when input stops going first.
	resumeAt time.Duration
	// underWay means that the oldest is being written beside the task.
	underWay bool
	handover handover
	rolls    rolls
}

func (os *outputs) pending() bool {
	return len(os.fresh)+len(os.stored)+len(os.applied)+len(os.rejected)+len(os.rolls.held) > 0
}

func (os *outputs) due(settled uint64) bool {
	return len(os.stored) > 0 && os.stored[0].Number <= settled && os.handover.allows(os.stored[0].Number, os.part.x.attempt.writtenSoFar)
}

func (p *Part) owes() bool { return slices.Contains(p.x.attempt.terms.Load().Owing, p.Component.ID) }

// inherits reports whether a task takes over what was stored for a part: its own, or one that is no longer there.
func (p *Part) inherits(part int) bool { return part%len(p.TasksOf(p.Component.ID)) == p.Index() }

func (os *outputs) restore() {
	p := os.part
	if *os = (outputs{part: p}); !p.owes() {
		return
	}
	var all []output
	p.ReadRecords(outputRecord, func(rest, value []byte) {
		r, chunk := tuple.Reader{Rest: string(value)}, binary.BigEndian.Uint32(rest[11:])
		o := output{kind: rest[10], Transaction: task.Transaction{Run: r.Text(), Number: binary.BigEndian.Uint64(rest), Part: int(binary.BigEndian.Uint16(rest[8:]))}}
		if chunk == 0 {
			all = append(all, o)
		}
		switch last := &all[len(all)-1]; {
		case chunk == tasksChunk:
			last.sharers = r.Uvarint()
		case chunk == progressChunk:
			last.done = r.Uvarint()
			last.storedDone = last.done
		case p.inherits(o.Part):
			last.data, last.chunks = append(last.data, r.Rest...), last.chunks+1
		}
	})
	tasks := p.TasksOf(p.Component.ID)
	for _, o := range all {
		if o.kind == outputPrepared {
			os.handover.add(tasks[o.Part%len(tasks)], &o)
		}
		if p.inherits(o.Part) {
			os.keep(o)
		}
	}
	os.handover.begin(p.sharers())
	if held := os.rolls.held; len(held) > 0 {
		os.rolls.endAt(held[len(held)-1].Number)
	}
}

// keep takes an output that is stored.
func (os *outputs) keep(o output) {
	if o.kind == outputHeld {
		os.rolls.hold(o)
	} else {
		os.stored, os.owed = append(os.stored, o), os.owed+len(o.data)
	}
}

func (os *outputs) add(kind byte, data []byte) {
	if len(data) > 0 {
		os.fresh = append(os.fresh, output{Transaction: os.part.transaction(), kind: kind, data: data, sharers: os.part.sharers()})
	}
}

// prepare takes what a committer has gathered.
func (os *outputs) prepare() {
	if p := os.part; p.Instance.Prepare != nil {
		_ = p.Call(func() error {
			data, err := p.Instance.Prepare()
			if err == nil {
				os.add(outputPrepared, data)
			}
			return err
		})
	}
}

func (o *output) key(chunk int) []byte {
	key := append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, o.Number), uint16(o.Part)), o.kind)
	return binary.BigEndian.AppendUint32(key, uint32(chunk))
}

// seal stores the transaction's outputs, and deletes those that have been applied.
func (os *outputs) seal(changes *state.Changes) {
	if len(os.rejected) > 0 {
		encoded, _ := json.Marshal(os.rejected) // the tuples in them are JSON already
		os.add(outputRejected, encoded)
		os.fresh[len(os.fresh)-1].rejected = os.rejected
	}
	for _, o := range os.applied {
		for chunk := range o.chunks {
			os.part.PutRecord(changes, outputRecord, o.key(chunk), nil)
		}
		if o.sharers > 1 {
			os.part.PutRecord(changes, outputRecord, o.key(tasksChunk), nil)
		}
		if o.storedDone != 0 {
			os.part.PutRecord(changes, outputRecord, o.key(progressChunk), nil)
		}
	}
	if len(os.stored) > 0 && os.stored[0].done != os.stored[0].storedDone {
		o := &os.stored[0]
		o.storedDone = o.done
		os.part.PutRecord(changes, outputRecord, o.key(progressChunk), binary.AppendUvarint(tuple.AppendText(nil, o.Run), o.done))
	}
	var stored []byte
	for _, o := range os.fresh {
		for data := range slices.Chunk(o.data, outputChunk) {
			group, key := os.part.recordKey(outputRecord) // as PutRecord does, with one buffer for all
			stored = append(tuple.AppendText(control.AppendExpiry(stored[:0], 0), o.Run), data...)
			changes.Put(group, append(key, o.key(o.chunks)...), stored)
			o.chunks++
		}
		if o.sharers > 1 {
			os.part.PutRecord(changes, outputRecord, o.key(tasksChunk), binary.AppendUvarint(tuple.AppendText(nil, o.Run), o.sharers))
		}
		os.keep(o)
	}
	os.fresh, os.applied, os.rejected = nil, nil, nil
}

// apply writes, in order, those that have committed. Each is tried for as long as it takes: there is no way back.
func (os *outputs) apply(settled uint64) {
	p, x := os.part, os.part.x
	for os.owed > MaxOwed && os.stored[0].Number <= settled && !os.due(settled) && !p.Doomed() {
		x.Wait(never, dataflow.HeldBack) // for the handover
	}
	for os.due(settled) && p.Opened() && !p.Doomed() {
		if os.failures > 0 && x.Now < os.retryAt && (!os.full() || !x.Pause(os.retryAt-x.Now)) {
			return
		}
		if x.Now < os.resumeAt && (x.InBatch() || x.Undisturbed || x.HasWork()) && !os.full() {
			return
		}
		o := os.stored[0]
		x.Rest()
		began := x.Worker.Now()
		err := task.Guarded(func() error { return os.write(&o) })
		if x.Look(); err == nil {
			x.writing += x.Now - began
		}
		done, partly := errors.AsType[Partly](err)
		if (err == nil || partly) && os.failures > 0 {
			os.failures = 0
			p.SetState(stats.TaskRunning)
		}
		switch os.underWay = errors.Is(err, ErrUnderWay); {
		case os.underWay:
			if !os.full() || !x.Wait(x.Now+underWayPoll, dataflow.HeldBack) {
				return
			}
		case task.Is[*task.PanicError](err):
			p.Spoil(err)
		case partly:
			os.stored[0].done, os.resumeAt = uint64(done), x.Now+inputsTurn
			x.Hurry()
		case err != nil:
			os.failures++
			os.retryAt = x.Now + failure.Backoff(os.failures)
			p.NoteError(fmt.Errorf("write transaction %d: %w", o.Number, err))
			p.SetState(stats.TaskWaiting)
		default:
			os.owed, o.data, o.rejected, os.stored[0] = os.owed-len(o.data), nil, nil, output{}
			os.stored, os.applied = os.stored[1:], append(os.applied, o)
			if os.handover.awaited(o.Number) && (len(os.stored) == 0 || os.stored[0].Number > o.Number) {
				x.attempt.tellAll(notice{Written: &writtenThrough{p.ID, o.Number}})
			}
		}
	}
}

// full reports whether the task must take no more input. Rejected tuples are always waited for, so that a full store pauses the topology.
func (os *outputs) full() bool {
	return os.owed > MaxOwed || os.stored[0].kind == outputRejected
}

func (os *outputs) write(o *output) error {
	p := os.part
	if o.kind == outputPrepared {
		if p.Instance.Commit == nil {
			return fmt.Errorf("an earlier version of %q prepared it, and this one is no committer", p.Component.ID)
		}
		return p.Instance.Commit(o.Transaction, o.data)
	}
	if o.rejected == nil {
		if err := json.Unmarshal(o.data, &o.rejected); err != nil {
			return err
		}
	}
	return p.StoreOnce(o.rejected)
}
