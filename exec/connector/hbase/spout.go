package hbase

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/topology"
)

// Row is what the spout emits.
type Row struct {
	Sharding   int
	Key, Value []byte
}

// SpoutOptions say what a spout reads. Each row's key is a shard's byte, four of big-endian Unix seconds, then anything.
type SpoutOptions struct {
	Table
	// Column gives the value. Rows without it are passed over.
	Column string
	Shards int
	// Start and Stop are Unix seconds, both included. Start 0 is three minutes before the first start, and Stop 0 is never.
	Start, Stop int64
	// Lag is how long after its second a row may still be written. Rows are read that much later. 0 means 10 s.
	Lag time.Duration
	// Late is RejectLate if it is empty.
	Late Late
	// PageSize is how many rows one scan takes. 0 means 1,000.
	PageSize int
}

// AddSpout adds a reliable spout of rows. Its tasks share out the shards.
func AddSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions) (*topology.Component[topology.None, Row], error) {
	switch err := options.check(id, options.Shards); {
	case err != nil:
		return nil, err
	case min(options.Start, options.Stop) < 0 || max(options.Start, options.Stop) > lastSecond:
		return nil, &conf.Problem{Component: id, Key: "start_timestamp", Message: "timestamps must be Unix seconds, not milliseconds, between 1970 and 2106"}
	case options.Stop != 0 && options.Stop < options.Start:
		return nil, &conf.Problem{Component: id, Key: "stop_timestamp", Message: "stop_timestamp is before start_timestamp"}
	}
	options.Lag, options.PageSize = cmp.Or(options.Lag, 10*time.Second), cmp.Or(max(options.PageSize, 0), 1000)
	return feed.Add(t, id, parallelism, func(task *topology.Task) (feed.Reader[Row], error) {
		return &reader{options: options, connection: connection{Table: options.Table}, task: task}, nil
	}), nil
}

const scanTime = 15 * time.Second

type reader struct {
	connection
	options SpoutOptions
	task    *topology.Task
	// shards are in the order of their turns, and starts saves where each begins.
	shards []*shard
	starts []feed.Record[Row]
}

func (r *reader) Seek(saved topology.Positions) error {
	resumed := 0
	for number := r.task.Index(); number < r.options.Shards; number += r.task.Count() {
		s, known := newShard(number), false
		if s.cursor, known = r.options.resume(number, saved[s.partition()], time.Now()); known {
			resumed++
		}
		r.options.resumeSweep(s, saved[s.sweepPartition()], time.Now())
		r.shards = append(r.shards, s)
		r.starts = append(r.starts, feed.Record[Row]{Partition: s.partition(), After: r.options.scope() + string(s.cursor), Silent: true},
			r.options.sweepRecord(s))
	}
	r.task.Log().Info("reading "+r.Name, "shards", len(r.shards), "from_saved_positions", resumed)
	return nil
}

func (r *reader) Read(ctx context.Context) (batch feed.Batch[Row], err error) {
	if batch.Records, r.starts = r.starts, nil; batch.Records == nil && len(r.shards) > 0 {
		s := slices.MinFunc(r.shards, func(a, b *shard) int { return a.due.Compare(b.due) })
		feed.Pause(ctx, time.Until(s.due))
		ctx, cancel := context.WithTimeout(ctx, scanTime)
		defer cancel()
		if now := time.Now(); r.options.sweeps(&s.sweep, now) {
			batch.Records, err = r.sweep(ctx, s)
		} else if s.sweep.awaited {
			s.awaitSweep(now)
		} else {
			s.sweep.fresh = false
			batch.Records, err = r.scan(ctx, s)
		}
	}
	r.shards = slices.DeleteFunc(r.shards, func(s *shard) bool { return s.ended })
	for _, s := range r.shards {
		if s.behind {
			batch.Behind = append(batch.Behind, s.partition())
		}
	}
	batch.Ended = len(r.shards) == 0
	return batch, err
}

// scan reads a page from the first region that has rows.
func (r *reader) scan(ctx context.Context, s *shard) (records []feed.Record[Row], _ error) {
	horizon, final := r.options.horizon(time.Now())
	stop, scope, partition := rowKey(s.number, horizon), r.options.scope(), s.partition()
	from := s.cursor
	for len(records) == 0 && bytes.Compare(from, stop) < 0 {
		cells, next, err := r.fetch(ctx, from, stop)
		if err != nil {
			s.due = time.Now()
			return nil, r.failed(err)
		}
		for _, cell := range cells {
			if now := time.Now(); r.options.holdsBack(&s.sweep, cell, now) {
				s.awaitSweep(now)
				return records, nil
			}
			s.cursor = keyAfter(cell.Row)
			records = append(records, feed.Record[Row]{Partition: partition, After: scope + string(s.cursor), Value: Row{s.number, cell.Row, cell.Value}})
		}
		from = next
	}
	s.scanned(len(records) > 0, bytes.Compare(from, stop) < 0, final, time.Now())
	return records, nil
}

func keyAfter(key []byte) []byte { return append(slices.Clone(key), 0) }

// fetch reads from one region, and returns the key at which the range goes on. One call opens, reads and closes
// its scanner, so it is safe to repeat. The client repeats any call whose reply is lost, and an open scanner would skip that reply's rows.
func (r *reader) fetch(ctx context.Context, from, stop []byte, options ...func(hrpc.Call) error) (cells []*pb.Cell, next []byte, _ error) {
	request, err := hrpc.NewScanRange(ctx, []byte(r.Name), from, stop, append(options, hrpc.Families(map[string][]string{r.Family: {r.options.Column}}),
		hrpc.NumberOfRows(uint32(r.options.PageSize)), hrpc.CloseScanner())...)
	if err != nil {
		return nil, nil, err
	}
	message, err := r.client().(gohbase.RPCClient).SendRPC(cursorScan{request})
	if err != nil {
		return nil, nil, err
	}
	reply := message.(*pb.ScanResponse)
	for _, row := range reply.Results { // a row has one cell, so even one that is marked partial is whole
		cells = append(cells, row.Cell...)
	}
	switch regionEnd := request.Region().StopKey(); {
	case reply.GetMoreResultsInRegion() && len(cells) > 0:
		return cells, keyAfter(cells[len(cells)-1].Row), nil
	case reply.GetMoreResultsInRegion():
		if row := cursorOf(reply); bytes.Compare(row, from) > 0 {
			return nil, row, nil
		}
		return nil, nil, errors.New("a scan has ended before any row, and the server does not say how far it came")
	case len(regionEnd) > 0:
		return cells, regionEnd, nil
	}
	return cells, stop, nil
}
