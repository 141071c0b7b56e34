package checkpointed

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

// storedInput is an input that waits, with all that its lateness depends on.
type storedInput struct {
	rejects.Record
	// Tags give its partition, and its place in any order.
	Tags []task.Tag `json:"tags,omitempty"`
	// Forwarded means that its place was to go on downstream.
	Forwarded bool `json:"forwarded,omitempty"`
	// Closed is that of its task's Timekeeper.
	Closed *int64 `json:"closed,omitempty"`
}

// Timekeeper is a part of a task that knows up to what time its results are final. That must not move while the task Waits.
type Timekeeper interface{ Closed() int64 }

// Waits reports whether a bolt's task has inputs that it has yet to process.
func (p *Part) Waits() bool { return p.retries.waits() }

// ClosedFor returns, for an input under way that was stored, the time that had closed when it came. Otherwise it returns the one given.
func (p *Part) ClosedFor(now int64) int64 {
	if e, retried := p.Owner().(*entry); retried && e.Value.closed != nil {
		return *e.Value.closed
	}
	return now
}

// store adds a record of an input, and returns its key.
func (r *retries) store(in *task.Input, changes *state.Changes) (key []byte) {
	key = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, r.x.number), uint16(r.Index()))
	key, r.stored = binary.BigEndian.AppendUint32(key, r.stored), r.stored+1
	record := storedInput{Record: r.RecordOf(r.TupleOf(in), errWaiting), Tags: slices.DeleteFunc(slices.Clone(in.Tags), task.IsAnnotation)}
	if r.x.Buffer != nil {
		record.Tags = append(record.Tags, r.x.Buffer.Stored(in.Tags)...)
		record.Forwarded = slices.Contains(r.x.Buffer.Stages(), r.Component.ID)
	}
	for _, clock := range task.Parts[Timekeeper](r.Task) {
		record.Closed = new(clock.Closed())
	}
	encoded, _ := json.Marshal(record) // the tuple in it is JSON already
	r.PutRecord(changes, retryRecord, key, encoded)
	return key
}

// seal stores each input that the task has yet to process, once, and deletes those that it has.
func (r *retries) seal(changes *state.Changes) {
	r.stored = 0
	for in := range r.AllHeld {
		if in.Owner == nil && r.backlog.heldRecords[in.Serial] == nil {
			r.backlog.heldRecords[in.Serial] = r.store(in, changes)
		}
	}
	for e := range r.queue.All() {
		switch w := &e.Value; {
		case e.Waits() && w.record == nil:
			w.record = r.store(&w.input, changes)
		case !e.Waits() && w.record != nil:
			r.gone, w.record = append(r.gone, w.record), nil
		}
	}
	for _, key := range r.gone {
		r.PutRecord(changes, retryRecord, key, nil)
	}
	r.gone = nil
}

var errWaiting = errors.New("it was waiting its turn")

// restore takes the stored inputs that are now this task's, as a backlog, unless the buffer takes them.
func (r *retries) restore(buffer func(in *task.Input, key []byte) bool) {
	if !r.owes() {
		return
	}
	var inputs []*task.StoredInput
	records := map[*task.StoredInput]waiting{}
	r.ReadRecords(retryRecord, func(key, value []byte) {
		var record storedInput
		if err := json.Unmarshal(value, &record); err != nil {
			r.Spoil(fmt.Errorf("read a tuple that waits its turn: %w", err))
		} else if in := r.claim(key, &record); in != nil {
			inputs, records[in] = append(inputs, in), waiting{record: slices.Clone(key), closed: record.Closed}
		}
	})
	r.x.delivery.sequencer().Sequence(r.Task, inputs)
	for _, in := range inputs {
		if stored := records[in]; !buffer(&in.Input, stored.record) {
			w := &r.add(in.Input).Value
			w.record, w.closed = stored.record, stored.closed
			r.setBacklog(true)
		}
	}
}

// claim returns a stored input if it is now this task's. One that no longer fits the bolt is set aside.
func (r *retries) claim(key []byte, record *storedInput) *task.StoredInput {
	encoded, route, err := r.Shared().Fit(&record.Record)
	ours := r.inherits(int(binary.BigEndian.Uint16(key[8:])))
	if err == nil && r.State.Opened() {
		ours = r.State.Owns(r.State.KeyOf(route.Input, encoded))
	} else if in := &r.Component.Inputs[route.Input]; err == nil && in.Grouping == conf.Fields {
		hash := tuple.NewKey(in.Fields, r.Inputs[route.Input].Fields).Hash([]byte(encoded))
		ours = dataflow.Owner(hash, len(r.TasksOf(r.Component.ID))) == r.Index()
	} else if index, decided := r.x.delivery.sequencer().TaskFor(r.Component.ID, record.Tags); decided && in.Grouping == conf.Shuffle {
		ours = index == r.Index()
	}
	if !ours {
		return nil
	} else if err != nil {
		record.Cause += ", but " + err.Error()
		r.Reject(record.Record)
		r.gone = append(r.gone, slices.Clone(key))
		return nil
	}
	route.To = uint16(r.ID)
	return &task.StoredInput{Input: task.Input{Route: route, Encoded: encoded, Tags: record.Tags}, Forwarded: record.Forwarded,
		Ordinal: binary.BigEndian.Uint64(key)<<22 + uint64(binary.BigEndian.Uint32(key[10:]))}
}
