package engine

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/tuple"
)

// A task's own records are in slot 0, under its component's id and one of these.
const (
	recordOutput    = 'o' // number(8) part(2) kind chunk(4) → run, data
	recordWatermark = 'w' // timers' slot(4) part(2) → time(8), and what the watermark saves
)

// The kinds of output.
const (
	outputPrepared = 'p'
	outputRejected = 'r'
)

const outputChunk = 1 << 20

// output is what a transaction has for the outside world. It is stored with the state, from before the commit
// until after it has been applied, so it is applied at least once and never too soon.
type output struct {
	Transaction
	kind   byte
	data   []byte
	chunks int
}

func (t *Task) recordKey(kind byte) (group int, key []byte) {
	return tuple.KeyGroup(xxh3.HashString(t.component.ID)), append(tuple.AppendText(control.AppendSlot(nil, 0), t.component.ID), kind)
}

func (t *Task) readRecords(kind byte, each func(rest, value []byte)) {
	group, prefix := t.recordKey(kind)
	query := control.Query{Shard: group / control.GroupsPerShard, Spans: control.Entries{}.With(prefix, control.After(prefix))}
	for _, answer := range t.read([]control.Query{query}) {
		for key, stored := range answer.Entries.All() {
			_, value, _ := control.SplitExpiry(stored, time.Time{})
			each(key[len(prefix):], value)
		}
	}
}

// restoreOutputs takes over the outputs of this task's part, and of any parts that are no longer there.
func (t *Task) restoreOutputs() {
	if !slices.Contains(t.x.attempt.terms.Load().Owing, t.component.ID) {
		return
	}
	t.readRecords(recordOutput, func(rest, value []byte) {
		r := tuple.Reader{Rest: string(value)}
		o := output{kind: rest[10], Transaction: Transaction{Run: r.Text(), Number: binary.BigEndian.Uint64(rest), Part: int(binary.BigEndian.Uint16(rest[8:]))}}
		if o.Part%len(t.TasksOf(t.component.ID)) != t.part() {
			return
		}
		if binary.BigEndian.Uint32(rest[11:]) == 0 {
			t.outputs = append(t.outputs, o)
		}
		last := &t.outputs[len(t.outputs)-1]
		last.data, last.chunks = append(last.data, r.Rest...), last.chunks+1
	})
	t.sealed = len(t.outputs)
}

func (t *Task) addOutput(kind byte, data []byte) {
	if len(data) > 0 {
		t.outputs = append(t.outputs, output{Transaction: t.transaction(t.x.number), kind: kind, data: data})
	}
}

func (t *Task) prepareOutput() {
	if t.instance.Prepare != nil {
		_ = t.callBolt(func() error {
			data, err := t.instance.Prepare()
			if err == nil {
				t.addOutput(outputPrepared, data)
			}
			return err
		})
	}
}

// sealOutputs stores the transaction's outputs, and deletes those that have been applied.
func (t *Task) sealOutputs(changes *state.Changes) {
	if len(t.rejected) > 0 {
		encoded, _ := json.Marshal(t.rejected) // the tuples in them are JSON already
		t.addOutput(outputRejected, encoded)
		t.rejected = nil
	}
	put := func(o *output, chunk int, value []byte) {
		group, key := t.recordKey(recordOutput)
		key = append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(key, o.Number), uint16(o.Part)), o.kind)
		changes.Put(group, binary.BigEndian.AppendUint32(key, uint32(chunk)), value)
	}
	for i := range t.applied {
		for chunk := range t.applied[i].chunks {
			put(&t.applied[i], chunk, nil)
		}
	}
	for t.applied = nil; t.sealed < len(t.outputs); t.sealed++ {
		o := &t.outputs[t.sealed]
		for data := range slices.Chunk(o.data, outputChunk) {
			put(o, o.chunks, append(tuple.AppendText(control.AppendExpiry(nil, 0), o.Run), data...))
			o.chunks++
		}
	}
}

// applyOutputs applies, in order, those that have committed. It tries each for as long as it takes: there is no way back.
func (t *Task) applyOutputs(settled uint64) {
	for len(t.outputs) > 0 && t.outputs[0].Number <= settled && t.opened && t.x.spoiled == nil {
		o := t.outputs[0]
		apply := func() error {
			t.x.busySince.Store(0)
			defer t.x.look()
			err := guarded(func() error { return t.apply(&o) })
			if err != nil && !is[*panicError](err) {
				return &UnavailableError{fmt.Errorf("write transaction %d: %w", o.Number, err)}
			}
			return err
		}
		if err := t.persist(apply(), apply); err != nil {
			t.noteError(err)
			t.spoil(err)
			return
		}
		o.data, t.outputs[0] = nil, output{}
		t.outputs, t.sealed, t.applied = t.outputs[1:], t.sealed-1, append(t.applied, o)
	}
}

func (t *Task) apply(o *output) error {
	if o.kind == outputPrepared {
		if t.instance.Commit == nil {
			return fmt.Errorf("an earlier version of %q prepared it, and this one is no committer", t.component.ID)
		}
		return t.instance.Commit(o.Transaction, o.data)
	}
	var records []conf.Rejected
	if err := json.Unmarshal(o.data, &records); err != nil {
		return err
	}
	return t.storeNow(records)
}

func (t *Task) storeNow(records []conf.Rejected) error {
	for len(records) > 0 {
		count := rejectsInOneCall(records)
		err := callWithin(t.x.ctx, func(ctx context.Context) error { return t.x.engine.Host.StoreRejected(ctx, records[:count]) })
		if err != nil {
			return fmt.Errorf("store rejected tuples: %w", err)
		}
		records = records[count:]
	}
	return nil
}

// CommitAcked calls a committer under the acker. Its transaction has no run, and a number only to tell its refusals by.
func (t *Task) CommitAcked(commit func(Transaction, []byte) error, prepared []byte) error {
	if t.ackedCommits == 0 {
		t.ackedCommits = rand.Uint64() >> 2
	}
	err := commit(Transaction{Part: t.part(), Number: t.ackedCommits}, prepared)
	if err == nil {
		t.ackedCommits++
	}
	return err
}

// Refusal is an input that a committer finds it cannot write.
type Refusal struct {
	// Index tells it from the others of its transaction.
	Index int
	Input tuple.Tuple
	Cause error
}

// StoreRefused sets inputs of a committed transaction aside. Doing so twice keeps each once.
func (t *Task) StoreRefused(of Transaction, refusals []Refusal) error {
	var records []conf.Rejected
	for _, r := range refusals {
		source := r.Input.Source()
		records = append(records, conf.Rejected{
			ID:   fmt.Sprintf("%x", xxh3.HashString128(fmt.Sprint(of, t.component.ID, r.Index)).Bytes()),
			Time: time.Now().UTC(), Component: t.component.ID, Task: t.id, Source: source.Component, Stream: source.Stream,
			Cause: clipped(r.Cause.Error()), Tuple: r.Input.AppendJSON(nil), Encoded: []byte(r.Input.Encoded()), Fields: r.Input.Fields(),
		})
	}
	err := t.storeNow(records)
	if err == nil {
		t.refusedLater += uint64(len(records))
	}
	return err
}
