package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/topology"
)

// BoltOptions say what a bolt writes.
type BoltOptions struct {
	Connection
	Topic string
	// Key and Value name fields. With no Value, a record is the whole tuple as JSON.
	Key, Value string
}

const chunkSize = 10_000

// AddBolt adds a bolt that writes each tuple at least once. In transactions it writes only what has committed.
func AddBolt(t *topology.Topology, id string, parallelism int, options BoltOptions,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	if err := errors.Join(options.check(id), checkTopics(id, "topic", options.Topic)); err != nil {
		return nil, err
	}
	c := sink.Add(t, id, parallelism, chunkSize, func(*topology.Task) (sink.Writer, error) {
		w := &writer{BoltOptions: options}
		return w, w.connect()
	}, inputs...).Unmarked().Repeats()
	if options.Key != "" {
		c.Key(options.Key)
	}
	if options.Value == "" {
		c.TakesRevisions()
	} else if options.Key != "" {
		c.UpsertsRevisions()
	}
	return c, nil
}

func checkTopics(id, key string, topics ...string) error {
	for _, topic := range topics {
		if !topicName.MatchString(topic) {
			return &conf.Problem{Component: id, Key: key, Message: fmt.Sprintf("%q is no topic's name, which has only letters, digits and . _ -", topic)}
		}
	}
	return nil
}

type writer struct {
	BoltOptions
	// producer is nil after a failure, since only closing it gives up the records that it has sent.
	producer *kgo.Client
}

func (w *writer) connect() (err error) {
	if w.producer == nil {
		w.producer, err = w.client(kgo.DefaultProduceTopic(w.Topic), kgo.ManualFlushing(), kgo.MaxBufferedRecords(chunkSize))
	}
	return err
}

func (w *writer) Check(in topology.Tuple) error { return sink.Require(in, w.Key, w.Value) }

func (w *writer) Write(ctx context.Context, chunk sink.Chunk) error {
	if err := w.connect(); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, w.producer.Close)
	refusal, err := w.produce(ctx, chunk)
	if closed := !stop(); closed {
		w.producer = nil
	} else if err != nil {
		w.producer.Close()
		w.producer = nil
	}
	if err != nil {
		return fmt.Errorf("write to topic %s: %w", w.Topic, err)
	} else if refusal != nil {
		return sink.Blame(refusal)
	}
	return nil
}

// produce buffers every record before it sends any. When a broker refuses a batch, the client then fails
// all later records of that partition too, so none overtakes one that is written again.
func (w *writer) produce(ctx context.Context, chunk sink.Chunk) (refusal, outage error) {
	// A producer would wait in silence for brokers that are down, or that refuse its password.
	if err := w.Probe(ctx); err != nil {
		return nil, err
	}
	var answered sync.WaitGroup
	failures := make([]error, len(chunk.Tuples))
	for i, in := range chunk.Pending() {
		answered.Add(1)
		w.producer.Produce(ctx, w.record(in), func(_ *kgo.Record, err error) {
			failures[i] = err
			answered.Done()
		})
	}
	_ = w.producer.Flush(ctx) // each record has its own error
	answered.Wait()
	for i := range chunk.Pending() {
		switch err := failures[i]; {
		case err == nil:
			chunk.Written(i)
		case refuses(err):
			refusal = err
		default:
			outage = cmp.Or(outage, err)
		}
	}
	return refusal, outage
}

func (w *writer) Probe(ctx context.Context) error {
	if len(w.producer.DiscoveredBrokers()) > 0 {
		return nil
	}
	return w.producer.Ping(ctx)
}

func (w *writer) record(in topology.Tuple) *kgo.Record {
	r := &kgo.Record{}
	if w.Value == "" {
		r.Value = sink.MarkedJSON(nil, in)
	} else if _, c := in.CutChange(); c.Kind != topology.Revoked { // otherwise it is a tombstone
		r.Value = sink.Bytes(in.Field(w.Value))
	}
	if w.Key != "" {
		r.Key = sink.Key(in.Field(w.Key))
	}
	return r
}

func refuses(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) || errors.Is(err, kerr.InvalidRecord)
}

func (w *writer) Close() error {
	if w.producer != nil {
		w.producer.Close()
	}
	return nil
}
