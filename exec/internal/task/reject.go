package task

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

// Tuples that were set aside are stored once any of these is reached, or when input is idle.
const (
	RejectBatch      = 512
	rejectBatchBytes = 1 << 20
	rejectDelay      = 50 * time.Millisecond
	// An executor whose input keeps running dry waits that many times as long as its last store took, or each tuple would get a sync of its own.
	rejectRest = 16
)

// rejectBuffer are tuples on their way to the store. An input is acked only once it is there.
type rejectBuffer struct {
	records []rejects.Record
	inputs  []unstored
	bytes   int
	since   time.Duration
	// idleAt is from when idle input is a reason to store them.
	idleAt time.Duration
	// storing means that a call of the delivery is under way, whose pauses may come back here.
	storing bool
}

type unstored struct {
	task *Task
	tags []Tag
	id   uint64
}

func (r *rejectBuffer) due(now time.Duration) bool {
	return len(r.records) > 0 && (len(r.records) >= RejectBatch || r.bytes >= rejectBatchBytes || now-r.since >= rejectDelay)
}

// RejectsDue reports whether StoreRejects should be called.
func (x *Executor) RejectsDue() bool { return x.rejects.due(x.Now) }

// SetAside puts an input on the bolt's rejected stream or, if nothing reads that, in the store.
// One that has been resent is among the rejected already, so it counts as failed.
func (t *Task) SetAside(in *Input, cause error) {
	if OnlyRequests(in.Tags) {
		t.Fail(&Failure{Input: *in, Err: cause}, failure.OnTuple)
		return
	}
	t.FailRequests(in.Tags, cause)
	input := t.TupleOf(in)
	t.publishRejection(input.String, cause)
	counter := &t.Counts.Rejected
	if in.RejectedBefore = t.Shared().Resent.take(t.Component.ID, input); in.RejectedBefore {
		counter = &t.Counts.Failed
	}
	defer t.tell(in, Rejected, cause)
	rejection := func() ([]byte, error) {
		return new(tuple.Row).Text(input.Source().Component).Text(input.Source().Stream).Any(input).Text(Clipped(cause.Error())).Encoded()
	}
	if t.offer(conf.RejectedStream, rejection); t.Heard(conf.RejectedStream) {
		defer t.keepEmit(t.hasEmitted())
		s, _ := t.Stream(conf.RejectedStream)
		if encoded, err := rejection(); err == nil && s.sendUnder(in.Tags, string(encoded), 0, origin{in.Owner, in.Serial}) == nil {
			*counter++
			t.ack(in.Tags, in.id)
			return
		}
	}
	*counter++
	t.keepRejected(t.RecordOf(input, cause))
	t.Exec.rejects.inputs = append(t.Exec.rejects.inputs, unstored{t, slices.Clone(in.Tags), in.id})
}

// RecordOf returns an input as it is stored.
func (t *Task) RecordOf(input tuple.Tuple, cause error) rejects.Record {
	record := t.record(input.Source(), input.AppendShownJSON(nil), cause)
	record.Encoded, record.Fields = []byte(input.Encoded()), input.Fields()
	return record
}

// SetAside stores a tuple that a spout cannot emit.
func (s *Stream) SetAside(encoded []byte, cause error) {
	refused := tuple.New(s.Schema, s.task.ID, string(encoded))
	s.task.publishRejection(refused.String, cause)
	record := s.task.RecordOf(refused, cause)
	record.Fields = nil // it never was an input
	s.task.Reject(record)
}

// setAsideText stores an emit that could not be sent, as text.
func (t *Task) setAsideText(s *Stream, text string, cause error) {
	shown, _ := json.Marshal(map[string]string{"text": Clipped(text)}) // strings always encode
	t.publishRejection(func() string { return string(shown) }, cause)
	t.Reject(t.record(tuple.Source{Component: s.Schema.Component, Stream: s.Schema.Stream}, shown, cause))
}

func (t *Task) record(source tuple.Source, shown []byte, cause error) rejects.Record {
	return rejects.Record{ID: rand.Text(), Time: time.Now().UTC(), Component: t.Component.ID, Task: t.ID,
		Source: source.Component, Stream: source.Stream, Cause: Clipped(cause.Error()), Tuple: shown}
}

// Reject counts a record, and has it stored.
func (t *Task) Reject(record rejects.Record) {
	t.Counts.Rejected++
	t.keepRejected(record)
}

func (t *Task) keepRejected(record rejects.Record) {
	r := &t.Exec.rejects
	if len(r.records) == 0 {
		r.since = t.Exec.Now
	}
	record.Task = t.ID
	r.records, r.bytes = append(r.records, record), r.bytes+len(record.Tuple)+len(record.Encoded)
}

// StoreRejects gives what has been set aside to the delivery, and reports whether that took it all.
func (x *Executor) StoreRejects() bool {
	r := &x.rejects
	if r.storing || len(r.records)+len(r.inputs) == 0 {
		return !r.storing
	}
	began := x.Worker.Now()
	r.storing = true
	defer func() { r.storing = false }()
	for len(r.records) > 0 {
		count := slices.IndexFunc(r.records, func(record rejects.Record) bool { return record.Task != r.records[0].Task })
		if count < 0 {
			count = len(r.records)
		}
		if !x.Delivery.Store(x.Task(r.records[0].Task), r.records[:count]) {
			return false
		}
		r.records = r.records[count:]
	}
	for _, in := range r.inputs {
		in.task.ack(in.tags, in.id)
	}
	x.Look()
	*r = rejectBuffer{idleAt: x.Now + min(rejectRest*(x.Now-began), rejectDelay)}
	return true
}

// StoreNow puts records in the Host's store, by that function. Storing one twice keeps it once.
func (t *Task) StoreNow(records []rejects.Record, through func(call func(context.Context) error) error) error {
	for len(records) > 0 {
		count := 0
		for bytes := 0; count < len(records) && count < RejectBatch && bytes < rejectBatchBytes; count++ {
			bytes += len(records[count].Tuple) + len(records[count].Encoded)
		}
		if err := through(func(ctx context.Context) error { return t.Shared().Host.StoreRejected(ctx, records[:count]) }); err != nil {
			return err
		}
		records = records[count:]
	}
	return nil
}

// StoreOnce is StoreNow with one try.
func (t *Task) StoreOnce(records []rejects.Record) error {
	if err := t.StoreNow(records, func(call func(context.Context) error) error { return CallWithin(t.Exec.Context(), call) }); err != nil {
		return fmt.Errorf("store rejected tuples: %w", err)
	}
	return nil
}

// Fit returns a stored input as a bolt takes it now, when the topology may have changed. The route has no receiver.
func (w *Worker) Fit(record *rejects.Record) (encoded string, _ dataflow.Route, _ error) {
	layout := w.Flow.Layout
	bolt := layout.Component(record.Component)
	switch {
	case bolt == nil:
		return "", dataflow.Route{}, fmt.Errorf("there is no longer a component %q", record.Component)
	case record.Fields == nil:
		return "", dataflow.Route{}, fmt.Errorf("it is one that %q could not emit, so it never was a bolt's input", record.Component)
	}
	input := slices.IndexFunc(bolt.Inputs, func(in conf.Input) bool { return in.From == record.Source && in.Stream == record.Stream })
	if input < 0 {
		return "", dataflow.Route{}, fmt.Errorf("%q no longer reads stream %q of %q", bolt.ID, record.Stream, record.Source)
	}
	in, stored := &bolt.Inputs[input], tuple.New(&tuple.Schema{Fields: record.Fields}, 0, string(record.Encoded))
	fields := layout.Component(in.From).Stream(in.Stream).Fields
	if i := slices.IndexFunc(fields, func(field string) bool { return !stored.Has(field) }); i >= 0 {
		return "", dataflow.Route{}, fmt.Errorf("%s now has the field %q, which the tuple lacks", in.Source(), fields[i])
	}
	values := stored.Resent(fields)
	if partial := stored.At(len(record.Fields)); w.Program.Components[bolt.ID].Combiner != nil && partial.Kind() != tuple.Nil && partial.Kind() != tuple.Bytes {
		encoded, _ := new(tuple.Row).Value(partial).Encoded() // only Any can fail
		values += string(encoded)
	}
	return values, dataflow.Route{From: uint16(layout.Tasks(in.From)[0]), Input: uint16(input)}, nil
}
