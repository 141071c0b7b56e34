package redis

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// SpoutOptions say what a spout reads.
type SpoutOptions struct {
	Connection
	Streams []string
	// Fields are taken from each entry, as text or nil. With none, the field entry is a map of them all.
	Fields []string
	// Group says where to start if gale has saved no position: at its oldest pending entry, or else after its last.
	// Without it, positions are only written, to gale-TOPOLOGY-COMPONENT.
	Group string
	// Commit has the group moved along. Nil means true on a cluster, and false in local mode.
	Commit *bool
	// Latest passes over the entries that are there at the very first start.
	Latest bool
}

// AddSpout adds a reliable spout that emits the Fields, stream_key and entry_id. Its tasks share out the streams.
//
// It reads by position and not with XREADGROUP, whose deliveries a rollback could not take back.
func AddSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions) (*topology.Component[topology.None, topology.Tuple], error) {
	if len(options.Streams) == 0 {
		return nil, &conf.Problem{Component: id, Key: "streams", Message: "streams must name at least one"}
	} else if err := options.check(id); err != nil {
		return nil, err
	}
	schema := &tuple.Schema{Fields: []string{"entry", "stream_key", "entry_id"}}
	if len(options.Fields) > 0 {
		schema.Fields = slices.Concat(options.Fields, schema.Fields[1:])
	}
	return feed.Add(t, id, parallelism, func(task *topology.Task) (feed.Reader[topology.Tuple], error) {
		client, err := options.client()
		r := &reader{SpoutOptions: options, Client: client, task: task, schema: schema, at: map[string]string{}, written: feed.GroupToWrite(task, options.Group, options.Commit)}
		for i, stream := range slices.Compact(slices.Sorted(slices.Values(options.Streams))) {
			if feed.Owns(task, "", i) {
				r.owned = append(r.owned, stream)
			}
		}
		return r, err
	}).Outputs(schema.Fields...), nil
}

const readSize = 1000

type reader struct {
	SpoutOptions
	*redis.Client
	task    *topology.Task
	schema  *tuple.Schema
	written string
	owned   []string
	// at has the id of the last entry read from each stream.
	at  map[string]string
	row tuple.Row
}

func (r *reader) Seek(saved topology.Positions) error {
	for _, stream := range r.owned {
		if r.at[stream] = string(saved[stream]); r.at[stream] != "" {
			r.task.Log().Info("reading "+stream+" from gale's saved position", "after", r.at[stream])
		}
	}
	return nil
}

func (r *reader) Read(ctx context.Context) (batch feed.Batch[topology.Tuple], _ error) {
	args := redis.XReadArgs{Streams: slices.Clone(r.owned), Count: readSize, Block: time.Second}
	for _, stream := range r.owned {
		if r.at[stream] == "" {
			after, from, err := r.begin(ctx, stream)
			if err != nil {
				return batch, fmt.Errorf("find where to start in %s: %w", stream, err)
			}
			r.task.Log().Info("reading "+stream+" from "+from, "after", after)
			r.at[stream] = after
			return feed.Batch[topology.Tuple]{Records: []feed.Record[topology.Tuple]{{Partition: stream, After: after, Silent: true}}, Behind: r.owned}, nil
		}
		args.Streams = append(args.Streams, r.at[stream])
	}
	if len(r.owned) == 0 {
		batch.Ended = true
		return batch, nil
	}
	found, err := r.XRead(ctx, &args).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return batch, fmt.Errorf("read from Redis: %w", err)
	}
	for _, s := range found {
		for _, entry := range s.Messages {
			batch.Records, r.at[s.Stream] = append(batch.Records, r.record(s.Stream, entry)), entry.ID
		}
		if len(s.Messages) == readSize {
			batch.Behind = append(batch.Behind, s.Stream)
		}
	}
	return batch, nil
}

func (r *reader) record(stream string, entry redis.XMessage) feed.Record[topology.Tuple] {
	if r.row.Reset(); len(r.Fields) == 0 {
		r.row.Any(entry.Values)
	}
	for _, field := range r.Fields {
		r.row.Any(entry.Values[field])
	}
	encoded, err := r.row.Text(stream).Text(entry.ID).Encoded()
	if err != nil {
		for r.row.Reset(); r.row.Len() < len(r.schema.Fields)-2; {
			r.row.Nil()
		}
		encoded, _ = r.row.Text(stream).Text(entry.ID).Encoded() // these are small
	}
	return feed.Record[topology.Tuple]{Partition: stream, After: entry.ID, Value: tuple.New(r.schema, 0, string(encoded)), Flaw: err}
}

func (r *reader) begin(ctx context.Context, stream string) (after, from string, err error) {
	if n, err := r.Exists(ctx, stream).Result(); n == 0 {
		return "0-0", "its beginning, once it exists", err
	}
	groups, err := r.XInfoGroups(ctx, stream).Result()
	if err != nil {
		return "", "", err
	}
	switch i := slices.IndexFunc(groups, func(g redis.XInfoGroup) bool { return g.Name == r.Group }); {
	case i >= 0 && groups[i].Pending > 0:
		pending, err := r.XPending(ctx, stream, r.Group).Result()
		if err != nil || pending.Count == 0 {
			return groups[i].LastDeliveredID, "the group's position", err
		}
		return before(pending.Lower), "the group's oldest pending entry", nil
	case i >= 0:
		return groups[i].LastDeliveredID, "the group's position", nil
	case r.Latest:
		last, err := r.XRevRangeN(ctx, stream, "+", "-", 1).Result()
		if err != nil || len(last) == 0 {
			return "0-0", "its end", err
		}
		return last[0].ID, "its end", nil
	}
	return "0-0", "its beginning", nil
}

// before returns the highest id below one that Redis gave.
func before(id string) string {
	var millis, sequence uint64
	if _, _ = fmt.Sscanf(id, "%d-%d", &millis, &sequence); sequence > 0 {
		return fmt.Sprintf("%d-%d", millis, sequence-1)
	}
	return fmt.Sprintf("%d-%d", millis-1, uint64(math.MaxUint64))
}

// Publish moves the group along, and acknowledges the entries that its earlier consumers left pending.
func (r *reader) Publish(ctx context.Context, positions map[string]string) error {
	for stream, id := range positions {
		if r.written == "" || id == "0-0" {
			continue
		}
		err := r.XGroupSetID(ctx, stream, r.written, id).Err()
		if redis.HasErrorPrefix(err, "NOGROUP") {
			err = r.XGroupCreate(ctx, stream, r.written, id).Err()
		}
		for more := true; more && err == nil; {
			var pending []redis.XPendingExt
			pending, err = r.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: stream, Group: r.written, Start: "-", End: id, Count: readSize}).Result()
			var ids []string
			for _, entry := range pending {
				ids = append(ids, entry.ID)
			}
			if more = len(ids) > 0; more {
				err = r.XAck(ctx, stream, r.written, ids...).Err()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
