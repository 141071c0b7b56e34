package checkpointed

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
)

// seal stores each input that the task has yet to process, once, and deletes those that it has.
func (r *retries) seal(changes *state.Changes) {
	index := uint32(0)
	store := func(in *task.Input) (key []byte) {
		key = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, r.x.number), uint16(r.Index()))
		key, index = binary.BigEndian.AppendUint32(key, index), index+1
		record := r.RecordOf(r.TupleOf(in), errWaiting)
		encoded, _ := json.Marshal(record) // the tuple in it is JSON already
		r.PutRecord(changes, retryRecord, key, encoded)
		return key
	}
	for in := range r.AllHeld {
		if in.Owner == nil && r.backlog.heldRecords[in.Serial] == nil {
			r.backlog.heldRecords[in.Serial] = store(in)
		}
	}
	for e := range r.queue.All() {
		switch w := &e.Value; {
		case e.Waits() && w.record == nil:
			w.record = store(&w.input)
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

// restore takes the stored inputs that are now this task's, as a backlog. One that no longer fits the bolt is set aside.
func (r *retries) restore() {
	if !r.owes() {
		return
	}
	r.ReadRecords(retryRecord, func(key, value []byte) {
		var record conf.Rejected
		if err := json.Unmarshal(value, &record); err != nil {
			r.Spoil(fmt.Errorf("read a tuple that waits its turn: %w", err))
			return
		}
		encoded, route, err := r.Shared().Fit(&record)
		ours := r.inherits(int(binary.BigEndian.Uint16(key[8:])))
		if err == nil && r.State.Opened() {
			ours = r.State.Owns(r.State.KeyOf(route.Input, encoded))
		}
		route.To = uint16(r.ID)
		if ours && err == nil {
			r.add(task.Input{Route: route, Encoded: encoded}).Value.record = slices.Clone(key)
			r.setBacklog(true)
		} else if ours {
			record.Cause += ", but " + err.Error()
			r.Reject(record)
			r.gone = append(r.gone, slices.Clone(key))
		}
	})
}
