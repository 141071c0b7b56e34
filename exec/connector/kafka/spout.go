package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/topology"
)

// SpoutOptions say what a spout reads.
type SpoutOptions struct {
	Connection
	Topics []string
	// Group's committed offsets count where gale has saved no position. Without it, offsets are only
	// written, to gale-TOPOLOGY-COMPONENT, so that a start from empty reads all again.
	Group string
	// Commit has offsets written to the group. Nil means true on a cluster, and false in local mode.
	Commit *bool
	// With neither a position nor an offset, a partition is read from its end if Latest, or else from the time Since.
	Latest bool
	Since  time.Time
	// The spout ends once each partition has been read to where it ended at first if UntilLatest, or else to its first record
	// from the time Until on. With Since too, it takes no offset from Group, and writes none unless Commit says so.
	UntilLatest bool
	Until       time.Time
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// AddSpout adds a reliable spout of committed records. Its tasks share out the partitions.
func AddSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions) (*topology.Component[topology.None, Record], error) {
	if len(options.Topics) == 0 {
		return nil, &conf.Problem{Component: id, Key: "topics", Message: "topics must name at least one"}
	}
	if err := errors.Join(options.check(id), checkTopics(id, "topics", options.Topics...)); err != nil {
		return nil, err
	}
	if !options.Until.IsZero() && !options.Until.After(options.Since) {
		return nil, &conf.Problem{Component: id, Key: "end", Message: "end must be after start"}
	}
	if options.Commit == nil && options.rereads() {
		options.Commit = new(false)
	}
	newForm := func() feed.Form[fetched, Record] { return &form{} }
	return feed.AddFormed(t, id, parallelism, newForm, func(task *topology.Task) (feed.Reader[fetched], error) {
		memory := new(pools)
		// Control records are kept so that a position passes them, and the aborted records before them.
		client, err := options.client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxBytes(8<<20),
			kgo.WithPools(memory), kgo.WithHooks(memory),
			kgo.FetchMaxWait(time.Second), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}))
		if err != nil {
			return nil, err
		}
		return &reader{SpoutOptions: options, task: task, consumer: client, admin: kadm.NewClient(client), written: feed.GroupToWrite(task, options.Group, options.Commit),
			partitions: map[string]*partition{}, founding: map[string]int{}, ids: map[string]string{}}, nil
	}).StartsAt(named(options.Latest, options.Since, "earliest")), nil
}

const discoverEvery, discoverTime = 3 * time.Second, 10 * time.Second

type reader struct {
	SpoutOptions
	task     *topology.Task
	consumer *kgo.Client
	admin    *kadm.Client
	written  string
	saved    topology.Positions
	spare    feed.Spare[fetched]

	partitions map[string]*partition
	// founding counts each topic's partitions at the very first start. Later ones are read from their beginning.
	founding map[string]int
	// ids has the id of each topic that is being read.
	ids        map[string]string
	discovered time.Time
	absent     string
}

func (r *reader) Seek(saved topology.Positions) error {
	r.saved = saved
	return nil
}

func (r *reader) Read(ctx context.Context) (batch feed.Batch[fetched], err error) {
	if time.Since(r.discovered) > discoverEvery {
		if batch.Records, err = r.discover(ctx); err == nil {
			r.discovered = time.Now()
		}
	}
	if err == nil && len(batch.Records) == 0 {
		batch.Records, err = r.poll(ctx)
		batch.Spare = &r.spare
	}
	var lag int64
	for key, p := range r.partitions {
		if p.left() > 0 {
			batch.Behind, lag = append(batch.Behind, key), lag+p.left()
		}
	}
	batch.Ended = err == nil && r.finish()
	if batch.Lag, batch.Note = &lag, fmt.Sprintf("lag %d", lag); r.absent != "" {
		batch.Note = "waiting for the topic " + r.absent
	} else if batch.Ended {
		batch.Note = "read to its end"
	}
	return batch, err
}

func (r *reader) Survey(ctx context.Context) (beyond int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	ends, err := r.admin.ListCommittedOffsets(ctx, r.Topics...)
	for _, p := range r.partitions {
		if end, ok := ends.Lookup(p.topic, p.number); ok && end.Err == nil {
			p.end = end.Offset
		}
		beyond += p.left()
	}
	return beyond, err
}

func (r *reader) poll(ctx context.Context) (records []entry, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	fetches := r.consumer.PollRecords(ctx, 2000)
	records = r.spare.Get(fetches.NumRecords())
	fetches.EachPartition(func(part kgo.FetchTopicPartition) {
		p := r.partitions[partitionKey(part.Topic, part.Partition)]
		if p == nil || p.next >= p.stop { // the time is up, or this was fetched before the partition ended
			return
		}
		if loss, ok := errors.AsType[*kgo.ErrDataLoss](part.Err); ok {
			records = append(records, p.report(min(p.next, loss.ResetTo), loss))
		} else if part.Err != nil && !kerr.IsRetriable(part.Err) {
			err = fmt.Errorf("read %s: %w", p.key, part.Err)
		}
		if len(part.Records) > 0 {
			p.end = part.LastStableOffset
			if back := part.Records[0].Offset; back < p.next {
				records = append(records, p.report(back, fmt.Errorf("%s no longer has offset %d, so it is read again from %d", p.key, p.next, back)))
			}
			records = p.passRemoved(records, min(part.LogStartOffset, part.Records[0].Offset))
		}
		for _, record := range part.Records {
			if p.stop == unbounded && !r.Until.IsZero() && record.Timestamp.UnixMilli() >= r.Until.UnixMilli() {
				records = append(records, r.stopAt(p, record.Offset))
			}
			if record.Offset >= p.stop {
				records = append(records, p.step(max(p.stop, p.next)))
				break
			}
			step := p.step(record.Offset + 1)
			if !record.Attrs.IsControl() {
				step.Value.record, step.Silent = record, false
			}
			records = append(records, step)
		}
	})
	return records, err
}

func (r *reader) Publish(ctx context.Context, positions map[string]string) error {
	offsets := offsetsOf(positions)
	if r.written == "" || len(offsets) == 0 {
		return nil
	}
	return r.admin.CommitAllOffsets(ctx, r.written, offsets)
}

func (r *reader) Close() error {
	r.consumer.Close()
	return nil
}
