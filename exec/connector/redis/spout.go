package redis

import (
	"context"
	"errors"
	"fmt"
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
	// Fields are taken from each entry, as untyped text or nil. With none, the field entry is a map of them all.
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
	from := "earliest"
	if options.Latest {
		from = "latest"
	}
	return feed.Add(t, id, parallelism, func(task *topology.Task) (feed.Reader[topology.Tuple], error) {
		client, err := options.client()
		r := &reader{SpoutOptions: options, Client: client, task: task, schema: schema, at: map[string]position{}, written: feed.GroupToWrite(task, options.Group, options.Commit)}
		for i, stream := range slices.Compact(slices.Sorted(slices.Values(options.Streams))) {
			if feed.Owns(task, "", i) {
				r.owned = append(r.owned, stream)
			}
		}
		return r, err
	}).Outputs(schema.Fields...).Passes(nil, allUntyped(options.Fields)).StartsAt(from), nil
}

const readSize = 1000

type reader struct {
	SpoutOptions
	*redis.Client
	task    *topology.Task
	schema  *tuple.Schema
	written string
	owned   []string
	at      map[string]position
	row     tuple.Row
	// restarted means that a changed start overrules the group.
	restarted bool
}

func (r *reader) Seek(saved topology.Positions) error {
	r.restarted = saved[conf.Restarted] != nil
	for _, stream := range r.owned {
		if text := string(saved[stream]); text != "" {
			r.at[stream] = parsePosition(text)
			r.task.Log().Info("reading "+stream+" from gale's saved position", "after", r.at[stream].id)
		}
	}
	return nil
}

func (r *reader) Read(ctx context.Context) (batch feed.Batch[topology.Tuple], _ error) {
	args := redis.XReadArgs{Streams: slices.Clone(r.owned), Count: 1, Block: time.Second}
	for _, stream := range r.owned {
		if r.at[stream].id == "" {
			at, from, err := r.begin(ctx, stream)
			if err != nil {
				return batch, fmt.Errorf("find where to start in %s: %w", stream, err)
			}
			r.task.Log().Info("reading "+stream+" from "+from, "after", at.id)
			r.at[stream] = at
			return feed.Batch[topology.Tuple]{Records: []feed.Record[topology.Tuple]{{Partition: stream, After: at.String(), Silent: true}}, Behind: r.owned}, nil
		}
		args.Streams = append(args.Streams, r.at[stream].id)
	}
	if len(r.owned) == 0 {
		batch.Ended = true
		return batch, nil
	}
	batch, err := r.take(ctx)
	if err == nil && len(batch.Records) == 0 {
		// Redis cannot wait inside a transaction, so this read only says when to take again.
		if err = r.XRead(ctx, &args).Err(); err == nil {
			batch, err = r.take(ctx)
		}
	}
	if err != nil && !errors.Is(err, redis.Nil) {
		return batch, fmt.Errorf("read from Redis: %w", err)
	}
	return batch, nil
}

// take reads entries and their streams' counts at one instant, so that no trim can come between the two.
func (r *reader) take(ctx context.Context) (batch feed.Batch[topology.Tuple], err error) {
	pipe := r.TxPipeline()
	var answers []func() (*snapshot, error)
	for _, stream := range r.owned {
		answers = append(answers, askForSnapshot(ctx, pipe, stream, r.at[stream].id))
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	snapshots := make([]*snapshot, len(answers))
	for i, answer := range answers {
		if snapshots[i], err = answer(); err != nil {
			return batch, err
		}
	}
	for i, stream := range r.owned {
		s := snapshots[i]
		batch.Records = r.advance(batch.Records, stream, s)
		if s != nil && s.Length > 0 && compareIDs(r.at[stream].id, s.LastEntry.ID) < 0 {
			batch.Behind = append(batch.Behind, stream)
		}
	}
	return batch, nil
}

// advance moves a stream's position by what a snapshot shows.
func (r *reader) advance(records []feed.Record[topology.Tuple], stream string, s *snapshot) []feed.Record[topology.Tuple] {
	at := r.at[stream]
	defer func() { r.at[stream] = at }()
	report := func(loss error) []feed.Record[topology.Tuple] {
		record := r.record(stream, entry{id: at.id}, at)
		record.Flaw = loss
		return append(records, record)
	}
	switch anew, loss := at.rewind(s); {
	case anew:
		r.task.Log().Info("reading " + stream + " from its beginning, because it was deleted")
		return append(records, feed.Record[topology.Tuple]{Partition: stream, After: at.String(), Silent: true})
	case loss != nil:
		r.task.Log().Warn(stream + " " + loss.Error())
		return report(fmt.Errorf("%s %w", stream, loss))
	case s == nil:
		return records
	case at != r.at[stream]:
		records = append(records, feed.Record[topology.Tuple]{Partition: stream, After: at.String(), Silent: true})
	}
	if loss := at.passRemoved(stream, s.XInfoStream); loss != nil {
		records = report(loss)
	}
	for _, e := range s.unread {
		at.pass(e, s)
		records = append(records, r.record(stream, e, at))
	}
	return records
}

func (r *reader) record(stream string, e entry, after position) feed.Record[topology.Tuple] {
	values := e.values()
	if r.row.Reset(); len(r.Fields) == 0 {
		r.row.Any(values)
	}
	for _, field := range r.Fields {
		r.row.Any(values[field])
	}
	encoded, err := r.row.Text(stream).Text(e.id).Encoded()
	if err != nil {
		for r.row.Reset(); r.row.Len() < len(r.schema.Fields)-2; {
			r.row.Nil()
		}
		encoded, _ = r.row.Text(stream).Text(e.id).Encoded() // these are small
	}
	return feed.Record[topology.Tuple]{Partition: stream, After: after.String(), Value: tuple.New(r.schema, 0, string(encoded)), Flaw: err}
}

func (r *reader) begin(ctx context.Context, stream string) (at position, from string, err error) {
	info, err := r.XInfoStream(ctx, stream).Result()
	if redis.HasErrorPrefix(err, "no such key") {
		return position{id: origin, passed: 0}, "its beginning, once it exists", nil
	} else if err != nil {
		return at, "", err
	}
	groups, err := r.XInfoGroups(ctx, stream).Result()
	if err != nil {
		return at, "", err
	}
	switch i := slices.IndexFunc(groups, func(g redis.XInfoGroup) bool { return g.Name == r.Group && !r.restarted }); {
	case i >= 0 && groups[i].Pending > 0:
		pending, err := r.XPending(ctx, stream, r.Group).Result()
		if err != nil || pending.Count == 0 {
			return position{id: groups[i].LastDeliveredID, passed: uncounted}, "the group's position", err
		}
		return position{id: before(pending.Lower), passed: uncounted}, "the group's oldest pending entry", nil
	case i >= 0:
		return position{id: groups[i].LastDeliveredID, passed: uncounted}, "the group's position", nil
	case r.Latest:
		return position{id: info.LastGeneratedID, passed: info.EntriesAdded}, "its end", nil
	}
	return position{id: origin, passed: max(0, info.EntriesAdded-info.Length)}, "its beginning", nil
}

// Publish moves the group along, and acknowledges the entries that its earlier consumers left pending.
func (r *reader) Publish(ctx context.Context, positions map[string]string) error {
	for stream, text := range positions {
		id := parsePosition(text).id
		if r.written == "" || id == origin {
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
