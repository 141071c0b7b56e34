package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// mark says that all of a part's output is written, through the first Done tuples of gale's transaction Number.
// Marks are records of a compacted topic, keyed by transactional id. A group's offsets would expire while a topology is down.
type mark struct {
	Number uint64 `json:"number"`
	Done   int    `json:"done"`
}

func (m mark) covers(number uint64, index int) bool {
	return number < m.Number || number == m.Number && index < m.Done
}

func (m mark) encode() []byte {
	encoded, _ := json.Marshal(m) // numbers always encode
	return encoded
}

// whileSettling repeats a call for a few seconds while brokers say that something new is not ready yet.
func whileSettling(ctx context.Context, call func() error) (last error) {
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { // its error could be the context's, which names no cause
		if last = call(); !kerr.IsRetriable(last) {
			return struct{}{}, nil
		}
		return struct{}{}, last
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(5*time.Second))
	return last
}

// ensureMarks makes the topic of marks if it is missing, with at least as many replicas as the data has.
func ensureMarks(ctx context.Context, client *kgo.Client, o BoltOptions) error {
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx, o.Marks)
	if err = cmp.Or(err, topics[o.Marks].Err); err == nil {
		return checkCompacted(ctx, admin, o.Marks)
	} else if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	topics, _ = admin.ListTopics(ctx, o.Topic) // it may be made later
	replicas := int16(max(min(len(brokers), 3), topics[o.Topic].Partitions.NumReplicas()))
	// A search is short if segments are compacted soon, and the ends of old transactions go too. Hosted brokers may not allow small segments.
	config := map[string]*string{"cleanup.policy": new("compact"), "segment.bytes": new("4194304"), "delete.retention.ms": new("600000")}
	_, err = admin.CreateTopic(ctx, 1, replicas, config, o.Marks)
	if errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		delete(config, "segment.bytes")
		_, err = admin.CreateTopic(ctx, 1, replicas, config, o.Marks)
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

// checkCompacted refuses a topic from which retention would remove marks.
func checkCompacted(ctx context.Context, admin *kadm.Client, topic string) error {
	described, _ := admin.DescribeTopicConfigs(ctx, topic) // a user need not be allowed to ask
	for _, resource := range described {
		if slices.ContainsFunc(resource.Configs, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() != "compact" }) {
			return errors.New("it has a cleanup.policy under which they would expire")
		}
	}
	return nil
}

// search looks for the last committed mark of one key, in ever earlier spans of offsets. It goes on where a failure stopped it.
//
// It reads uncommitted records and follows their transactions itself, so that those which other tasks have open do not hold it up.
type search struct {
	Connection
	topic, key string
	// The offsets from start up to end are still to be read, span at a time. Span is 0 until they are known.
	start, end, span int64
	// spans counts those that have been read.
	spans int
}

const firstSpan, fullSpan = 256, 20_000

func (s *search) run(ctx context.Context) (mark, error) {
	if s.span == 0 {
		if err := whileSettling(ctx, func() error { return s.bound(ctx) }); err != nil {
			return mark{}, err
		}
	}
	for s.end > s.start {
		from := max(s.start, s.end-s.span)
		found, err := s.read(ctx, from)
		if err != nil {
			return mark{}, err
		}
		if found.committed != nil {
			var m mark
			return m, json.Unmarshal(found.committed, &m)
		}
		s.end, s.spans = from, s.spans+1
		if found.records < fullSpan { // compaction leaves most offsets unused
			s.span *= 4
		}
	}
	return mark{}, nil
}

func (s *search) bound(ctx context.Context) error {
	client, err := s.client()
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	starts, err := admin.ListStartOffsets(ctx, s.topic)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return err
	}
	ends, err := admin.ListEndOffsets(ctx, s.topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return err
	}
	start, hasStart := starts.Lookup(s.topic, 0)
	end, hasEnd := ends.Lookup(s.topic, 0)
	if !hasStart || !hasEnd {
		return fmt.Errorf("it has no partition: %w", kerr.UnknownTopicOrPartition)
	}
	s.start, s.end, s.span = start.Offset, end.Offset, firstSpan
	return nil
}

// read reads up to the end, and on until the last mark that it has met is known to be committed or aborted.
func (s *search) read(ctx context.Context, from int64) (found finding, _ error) {
	client, err := s.client(kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{s.topic: {0: kgo.NewOffset().At(from)}}))
	if err != nil {
		return found, err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return found, err
		}
		for r := range fetches.RecordsAll() {
			if found.see(r, s.key); r.Offset >= s.end-1 && found.open == nil {
				return found, nil
			}
		}
	}
}

// finding is what some records say of one key's marks.
type finding struct {
	committed []byte
	// open is a mark whose transaction has not ended yet.
	open    *kgo.Record
	records int
}

func (f *finding) see(r *kgo.Record, key string) {
	const commit = "\x00\x01" // after two bytes of version, a control record's key has its type
	switch f.records++; {
	case !r.Attrs.IsControl():
		if r.Attrs.IsTransactional() && string(r.Key) == key {
			f.open = r
		}
	case f.open != nil && r.ProducerID == f.open.ProducerID:
		if len(r.Key) >= 4 && string(r.Key[2:4]) == commit {
			f.committed = f.open.Value
		}
		f.open = nil
	}
}
