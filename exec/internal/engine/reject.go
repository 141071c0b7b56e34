package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/tuple"
)

// Tuples that were set aside are stored once any of these is reached, or when input is idle.
const (
	rejectBatch      = 512
	rejectBatchBytes = 1 << 20
	rejectDelay      = 50 * time.Millisecond
)

// rejects are tuples on their way to the Host's store. Each is acked only once it is there.
type rejects struct {
	records []conf.Rejected
	holds   []hold
	bytes   int
	since   time.Duration
	task    *Task
}

func (r *rejects) due(now time.Duration) bool {
	return len(r.records) > 0 && (len(r.records) >= rejectBatch || r.bytes >= rejectBatchBytes || now-r.since >= rejectDelay)
}

// setAside puts a held input on the bolt's rejected stream or, if nothing reads that, in the store.
func (t *Task) setAside(h *hold, cause error) {
	if onlyRequests(h.roots) {
		t.fail(h, acker.Errored, acker.OnTuple, cause)
		return
	}
	t.failRequests(h.roots, cause)
	input := t.tupleOf(h)
	if t.observed {
		info := t.infoOf(h, cause)
		t.tell(func(h TaskHook) { h.BoltReject(info) })
	}
	t.meter.inputs[h.route.Input].rejected.Add(1)
	t.publishRejection(input.String, cause)
	defer t.endHops(h, conf.HopRejected, cause)
	rejection := func() ([]byte, error) {
		return new(tuple.Row).Text(input.Source().Component).Text(input.Source().Stream).Any(input).Text(clipped(cause.Error())).Encoded()
	}
	t.offerUnheard(conf.RejectedStream, rejection)
	if s := t.streams[conf.RejectedStream]; s != nil && s.heard() {
		encoded, err := rejection()
		if err == nil && s.sendUnder(h.roots, encoded, 0) == nil {
			t.counts.Rejected++
			t.x.ack(h)
			return
		}
	}
	t.record(input.Source(), input.AppendJSON(nil), []byte(h.encoded), cause).Fields = input.Fields()
	t.x.rejects.holds = append(t.x.rejects.holds, hold{roots: slices.Clone(h.roots), edge: h.edge})
}

// SetAside stores a tuple that a spout cannot emit.
func (s *Stream) SetAside(encoded []byte, cause error) {
	refused := tuple.New(s.schema, s.task.id, string(encoded))
	s.task.publishRejection(refused.String, cause)
	s.task.record(refused.Source(), refused.AppendJSON(nil), slices.Clone(encoded), cause)
}

// setAsideText stores an emit that could not be sent, as text.
func (t *Task) setAsideText(s *Stream, text string, cause error) {
	shown, _ := json.Marshal(map[string]string{"text": clipped(text)}) // strings always encode
	t.publishRejection(func() string { return string(shown) }, cause)
	t.record(tuple.Source{Component: s.schema.Component, Stream: s.schema.Stream}, shown, nil, cause)
}

// publishRejection notes one a second, which is all that heartbeats could carry.
func (t *Task) publishRejection(show func() string, cause error) {
	if t.x.now < t.nextRejection {
		return
	}
	t.nextRejection = t.x.now + time.Second
	noted := &conf.TaskError{Time: time.Now().UTC(), Message: clipped(cause.Error()), Tuple: clipped(show())}
	t.x.mu.Lock()
	defer t.x.mu.Unlock()
	t.x.published.tasks[t.index].LastRejection = noted
}

func (t *Task) record(source tuple.Source, shown, encoded []byte, cause error) *conf.Rejected {
	r := &t.x.rejects
	if len(r.records) == 0 {
		r.since = t.x.now
	}
	r.records = append(r.records, conf.Rejected{
		ID: rand.Text(), Time: time.Now().UTC(), Component: t.component.ID, Task: t.id,
		Source: source.Component, Stream: source.Stream, Cause: clipped(cause.Error()), Tuple: shown, Encoded: encoded,
	})
	r.bytes, r.task = r.bytes+len(shown)+len(encoded), t
	t.counts.Rejected++
	return &r.records[len(r.records)-1]
}

// storeRejects waits for as long as the store refuses, which pauses the topology. It reports whether all are stored.
// In a transaction they become part of its output.
func (x *executor) storeRejects() bool {
	r := &x.rejects
	for ; len(r.records) > 0 && x.engine.transactional; r.records = r.records[1:] {
		t := x.task(r.records[0].Task)
		if t.rejected = append(t.rejected, r.records[0]); len(t.rejected) >= 16*rejectBatch {
			x.hurry()
		}
	}
	for len(r.records) > 0 {
		count := rejectsInOneCall(r.records)
		err := r.task.callHost("store rejected tuples", func(ctx context.Context) error {
			return x.engine.Host.StoreRejected(ctx, r.records[:count])
		})
		if err != nil {
			return false
		}
		r.records = r.records[count:]
	}
	for i := range r.holds {
		x.ack(&r.holds[i])
	}
	*r = rejects{}
	return true
}

func rejectsInOneCall(records []conf.Rejected) (count int) {
	for bytes := 0; count < len(records) && count < rejectBatch && bytes < rejectBatchBytes; count++ {
		bytes += len(records[count].Tuple) + len(records[count].Encoded)
	}
	return count
}

// callHost tries until the call succeeds or the executor stops. A call made while stopping gets one short try.
func (t *Task) callHost(purpose string, call func(context.Context) error) error {
	try := func() error {
		t.x.busySince.Store(0)
		defer t.x.look()
		if err := callWithin(t.x.ctx, call); err != nil {
			return &UnavailableError{fmt.Errorf("%s: %w", purpose, err)}
		}
		return nil
	}
	return t.persist(try(), try)
}

// callWithin bounds a call to the Host by hostLimit, and by lastCallLimit after running ends.
func callWithin(running context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), hostLimit)
	defer cancel()
	defer context.AfterFunc(running, func() {
		select {
		case <-time.After(lastCallLimit):
			cancel()
		case <-ctx.Done():
		}
	})()
	return call(ctx)
}
