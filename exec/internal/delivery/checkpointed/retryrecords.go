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

// inputRecords tracks the keys under which a task's inputs are stored, apart from those that their entries in the queue have.
type inputRecords struct {
	// added counts those of the transaction that is being sealed.
	added uint32
	// stored counts those that the task had when it last sealed, or was restored.
	stored int
	// held is by serial, for inputs that a child still holds.
	held map[uint64][]byte
	// gone are to be deleted with the transaction.
	gone [][]byte
}

// release returns the key of an input that is held no more, or nil.
func (rs *inputRecords) release(serial uint64) (key []byte) {
	key = rs.held[serial]
	delete(rs.held, serial)
	return key
}

func (rs *inputRecords) drop(key []byte) {
	if key != nil {
		rs.gone = append(rs.gone, key)
	}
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
	key, r.records.added = binary.BigEndian.AppendUint32(key, r.records.added), r.records.added+1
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
	r.records.added = 0
	for in := range r.AllHeld {
		if in.Owner == nil && r.records.held[in.Serial] == nil {
			r.records.held[in.Serial] = r.store(in, changes)
		}
	}
	r.records.stored = len(r.records.held)
	for e := range r.queue.All() {
		if e.Waits() {
			r.records.stored++
		}
		switch w := &e.Value; {
		case e.Waits() && w.record == nil:
			w.record = r.store(&w.input, changes)
		case !e.Waits() && w.record != nil:
			r.records.drop(w.record)
			w.record = nil
		}
	}
	for _, key := range r.records.gone {
		r.PutRecord(changes, retryRecord, key, nil)
	}
	r.records.gone = nil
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
			r.records.stored++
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
		r.records.drop(slices.Clone(key))
		return nil
	}
	route.To = uint16(r.ID)
	return &task.StoredInput{Input: task.Input{Route: route, Encoded: encoded, Tags: record.Tags}, Forwarded: record.Forwarded,
		Ordinal: binary.BigEndian.Uint64(key)<<22 + uint64(binary.BigEndian.Uint32(key[10:]))}
}
