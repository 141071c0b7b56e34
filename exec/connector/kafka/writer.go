package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	// Chunks are large, because a Kafka transaction costs some milliseconds however little it holds.
	chunkSize, chunkBytes = 200_000, 16 << 20
	leastPiece            = 256 << 10
	// maxRecord is the most that the client puts in one batch.
	maxRecord = 1_000_012
)

// writer is one task's.
type writer struct {
	BoltOptions
	task *topology.Task
	// marked means that the topology is not shown as one that repeats this bolt's writes.
	marked bool
	encode func(buf []byte, v tuple.Value) ([]byte, error)
	// producers has one for each transactional id, or for "" one without. A task has several when it takes over another's output.
	producers map[string]*producer
	// piece is the most bytes to send at once. It shrinks after a failure, in case the link is too slow for that many.
	piece int
	// timeout is that of Kafka's transactions: how long one that a crash left open holds up readers, unless its task comes back.
	timeout time.Duration
	// records, places and values are reused. A record's place is its tuple's index in the chunk. Values has the bytes that are not the tuple's own.
	records []kgo.Record
	places  []int
	values  []byte
}

func newWriter(task *topology.Task, options BoltOptions) (*writer, error) {
	_, err := options.TLS.Config()
	return &writer{BoltOptions: options, task: task, marked: !task.Topology().Component(task.Component()).Repeats,
		producers: map[string]*producer{}, piece: chunkBytes, timeout: 30 * time.Second}, err
}

func (w *writer) ChunkBytes() int { return chunkBytes }

func (w *writer) Check(in topology.Tuple) error { return sink.Require(in, w.Key, w.Value) }

// idOf returns the transactional id for a part of a run, which is the same in every process.
func (w *writer) idOf(run string, part any) string {
	if run == "" || !w.marked {
		return ""
	}
	return fmt.Sprintf("%s.%s.%s.%s.%v", w.Marks, w.task.Topology().Name, w.task.Component(), run, part)
}

// Probe has an id of its own, so that it fences no producer of the version that is running.
func (w *writer) Probe(ctx context.Context) error {
	id := w.idOf(w.task.Run(), fmt.Sprint("trial-", w.task.Index()))
	defer w.discard(id)
	_, err := w.ready(ctx, id)
	return err
}

// ready returns a producer that knows its mark.
func (w *writer) ready(ctx context.Context, id string) (p *producer, err error) {
	if w.Format != nil && w.encode == nil {
		if w.encode, err = w.Format.Encoder(ctx, w.Topic); err != nil {
			return nil, err
		}
	}
	for w.producers[id] == nil {
		switch p, err := newProducer(ctx, w.BoltOptions, id, w.timeout); {
		case errors.Is(err, kerr.InvalidTransactionTimeout) && w.timeout > time.Second:
			w.timeout /= 2
		case err != nil:
			return nil, err
		default:
			w.producers[id] = p
		}
	}
	p = w.producers[id]
	if keep, err := p.findMark(ctx); err != nil {
		if !keep {
			w.discard(id)
		}
		return nil, err
	}
	return p, nil
}

func (w *writer) discard(id string) {
	if p := w.producers[id]; p != nil {
		p.client.Close()
		delete(w.producers, id)
	}
}

func (w *writer) Write(ctx context.Context, chunk sink.Chunk) error {
	id := w.idOf(chunk.Run, chunk.Part)
	p, err := w.ready(ctx, id)
	if err != nil {
		return fmt.Errorf("write to topic %s: %w", w.Topic, err)
	}
	for {
		if err := w.fill(chunk, p.mark); err != nil || len(w.records) == 0 {
			return err
		}
		reached := mark{Number: chunk.Number, Done: chunk.First + w.places[len(w.places)-1] + 1}
		refusal, outage := p.write(ctx, w.records, reached, func(i int) { chunk.Written(w.places[i]) })
		if outage != nil {
			// What became of the records is unknown. A new producer settles that, and then reads the mark.
			w.discard(id)
			w.records, w.values, w.piece = nil, nil, max(w.piece/2, leastPiece)
		}
		switch {
		case refusal != nil:
			return sink.Blame(refusal)
		case outage != nil:
			return fmt.Errorf("write to topic %s: %w", w.Topic, outage)
		}
		w.piece = min(w.piece+leastPiece, chunkBytes)
	}
}

// fill makes the records of the next piece. It sets aside the tuples that make none, before a mark can pass them.
func (w *writer) fill(chunk sink.Chunk, written mark) error {
	w.records, w.places, w.values = w.records[:0], w.places[:0], w.values[:0]
	w.records = slices.Grow(w.records, len(chunk.Tuples))
	refused, size := map[int]error{}, 0
	for i, in := range chunk.Pending() {
		if written.covers(chunk.Number, chunk.First+i) {
			chunk.Written(i)
		} else if size >= w.piece {
			break
		} else if record, err := w.record(in); err != nil {
			refused[i] = err
		} else {
			w.records, w.places, size = append(w.records, record), append(w.places, i), size+len(record.Key)+len(record.Value)
		}
	}
	return chunk.Refuse(refused)
}

func (w *writer) record(marked topology.Tuple) (r kgo.Record, err error) {
	in, change := marked.CutChange()
	if r.Topic = w.Topic; w.Key != "" {
		key := in.Field(w.Key)
		if text, _ := key.Text(); text != "" {
			r.Key = view.Bytes(text)
		} else {
			r.Key = sink.Key(key)
		}
	}
	if change.Kind != topology.Revoked || w.Changes {
		r.Value, err = w.value(in, change)
	}
	if size := len(r.Key) + len(r.Value); err == nil && size > maxRecord {
		err = fmt.Errorf("its record has %d bytes, which is over the limit of 1 MB", size)
	}
	return r, err
}

// value returns nil for a tombstone.
func (w *writer) value(in topology.Tuple, change tuple.Change) (_ []byte, err error) {
	var value tuple.Value
	if w.Value != "" {
		if value = in.Field(w.Value); value.Kind() == tuple.Nil {
			return nil, nil
		}
	}
	buf := w.values
	switch text, _ := value.Text(); {
	case w.Format != nil:
		if w.Value == "" {
			value, err = tuple.ValueOf(in)
		}
		if err == nil {
			buf, err = w.encode(buf, value)
		}
	case w.Value == "":
		if err = in.CheckMarks(change); err == nil {
			buf = in.AppendMarkedJSON(buf, change)
		}
	case text != "":
		return view.Bytes(text), nil
	default:
		return sink.Bytes(value), nil
	}
	start := len(w.values)
	if err != nil || len(buf) == start {
		return []byte{}, err
	}
	if len(buf)-start <= maxRecord {
		w.values = buf
	}
	return buf[start:], nil
}

func (w *writer) Close() error {
	for id := range w.producers {
		w.discard(id)
	}
	return nil
}
