package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// BoltOptions say what a bolt writes.
type BoltOptions struct {
	Connection
	Topic string
	// Key and Value name fields. With no Value, a record is the whole tuple, as JSON unless there is a Format.
	Key, Value string
	Format     Format
	// Changes has a revoked row written again as JSON, marked, where its Key would get a tombstone.
	Changes bool
	// NoTransactions does without Kafka's transactions, and so writes at least once.
	NoTransactions bool
	// Marks names the topic in which the bolt notes how far it has come, and starts its transactional ids. The default is gale-marks.
	Marks string
}

// Format encodes records' values, as a schema.Writer does.
type Format interface {
	// Encoder returns one task's function. Its own error is an outage, and the function's rejects a tuple.
	Encoder(ctx context.Context, topic string) (func(buf []byte, v tuple.Value) ([]byte, error), error)
}

// AddBolt adds a committer that writes a record for each tuple. In transactions, a reader of committed records sees each once.
func AddBolt(t *topology.Topology, id string, parallelism int, options BoltOptions,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	options.Marks = cmp.Or(options.Marks, "gale-marks")
	isJSON := options.Value == "" && options.Format == nil
	switch err := errors.Join(options.check(id), checkTopics(id, "topic", options.Topic), checkTopics(id, "marks", options.Marks)); {
	case err != nil:
		return nil, err
	case options.Topic == options.Marks:
		return nil, &conf.Problem{Component: id, Key: "topic", Message: "the topic " + options.Marks + " holds gale's own marks"}
	case options.Changes && !isJSON:
		return nil, &conf.Problem{Component: id, Key: "changes", Message: "changes needs whole tuples as JSON, since nothing else has room for a mark"}
	}
	options.Changes = options.Changes || isJSON && options.Key == ""
	c := sink.Add(t, id, parallelism, chunkSize, func(task *topology.Task) (sink.Writer, error) { return newWriter(task, options) }, inputs...)
	if options.NoTransactions {
		c.Repeats() // it stays a committer, so that a swap to it may take over output that is owed
	}
	if options.Key != "" {
		c.Key(options.Key)
	}
	if options.Changes {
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
