package checkpointed

import (
	"maps"
	"slices"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// mostBuffered is how many rows may wait in an executor's Buffer across a barrier before spouts are held back.
const mostBuffered = 1 << 17

// buffered has the records of the rows that wait in the executor's Buffer for an input upstream, which a barrier has overtaken.
type buffered struct {
	records map[*task.Buffered][][]byte
	full    bool
}

// sealBuffer stores each row that waits, once, and deletes those that have left.
func (x *bolts) sealBuffer(outcome *txn.Outcome, changes *state.Changes) {
	if x.Buffer == nil || x.spoiled != nil {
		return
	}
	left, rows := maps.Clone(x.buffered.records), 0
	for waiting := range x.Buffer.All {
		if delete(left, waiting); x.buffered.records[waiting] == nil {
			x.buffered.records[waiting] = x.storeBuffered(waiting, changes)
		}
		rows += len(x.buffered.records[waiting])
	}
	for waiting, keys := range left {
		for _, key := range keys {
			x.parts[0].PutRecord(changes, retryRecord, key, nil)
		}
		delete(x.buffered.records, waiting)
	}
	if rows > 0 || x.waits() && slices.Contains(x.Buffer.Stages(), x.Component) {
		outcome.Numbered = x.Buffer.Stages()
	}
	if rows > 0 {
		outcome.Owing = append(outcome.Owing, x.Component)
		for _, in := range x.Tasks[0].Component.Inputs {
			outcome.Awaited = append(outcome.Awaited, in.From)
		}
	}
	if full := rows >= mostBuffered; full != x.buffered.full {
		x.buffered.full = full
		x.attempt.noteBacklog(full)
	}
}

func (x *bolts) storeBuffered(waiting *task.Buffered, changes *state.Changes) (keys [][]byte) {
	for group := range waiting.Groups {
		in := task.Input{Route: group.Runs[len(group.Runs)-1].Route}
		for _, run := range group.Runs {
			in.Tags = append(in.Tags, run.Tag)
		}
		if task.OnlyRequests(in.Tags) {
			continue // a request does not outlive its attempt
		}
		in.Tags = slices.DeleteFunc(in.Tags, acker.IsRequest)
		for row := group.Row; row < group.Row+group.Count; row++ {
			in.Encoded = string(waiting.Batch.Rows.Append(nil, row))
			keys = append(keys, Of(x.Task(int(in.Route.To))).retries.store(&in, changes))
		}
	}
	return keys
}

// passedOver reports whether a failing task has had no input for a while, and later tuples that its bolt has passed wait for it downstream.
// They show that it is in no outage. Without this, a few bad tuples of a quiet key would hold back all the others for ever.
func (r *retries) passedOver() bool {
	awaited := r.x.attempt.awaited.Load()
	return r.queue.Outage() && !r.queue.Full() && r.x.Now-r.grewAt >= failure.SlowestRetry && awaited != nil && slices.Contains(*awaited, r.Component.ID)
}

// restoreBuffered reports whether the Buffer has taken a stored input back.
func (x *bolts) restoreBuffered(in *task.Input, key []byte) bool {
	b := &dataflow.Batch{Rows: &dataflow.Encoded{Items: []string{in.Encoded}}, Bytes: len(in.Encoded)}
	for _, tag := range in.Tags {
		b.Runs = append(b.Runs, dataflow.Run{Tag: tag, Route: in.Route})
	}
	if x.Buffer == nil || len(b.Runs) == 0 || !x.Has(int(in.Route.To)) { // a fused task's input has been through it
		return false
	}
	b.Runs[len(b.Runs)-1].Count = 1
	kept := x.Buffer.Keep(b)
	if kept != nil {
		x.buffered.records[kept] = [][]byte{key}
	}
	return kept != nil
}
