package hbase

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/tsuna/gohbase/hrpc"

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

const scanTime, pageBytes = 15 * time.Second, 8 << 20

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
		s, known := &shard{number: number, behind: true}, false
		if s.cursor, known = r.options.resume(number, saved[s.partition()], time.Now()); known {
			resumed++
		}
		r.shards = append(r.shards, s)
		r.starts = append(r.starts, feed.Record[Row]{Partition: s.partition(), After: r.options.scope() + string(s.cursor), Silent: true})
	}
	r.task.Log().Info("reading "+r.Name, "shards", len(r.shards), "from_saved_positions", resumed)
	return nil
}

func (r *reader) Read(ctx context.Context) (batch feed.Batch[Row], err error) {
	if batch.Records, r.starts = r.starts, nil; batch.Records == nil && len(r.shards) > 0 {
		s := slices.MinFunc(r.shards, func(a, b *shard) int { return a.due.Compare(b.due) })
		feed.Pause(ctx, time.Until(s.due))
		batch.Records, err = r.scan(ctx, s)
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

// scan reads a page with a scanner of its own, so that none is open while the topology is slow, or regions move.
func (r *reader) scan(ctx context.Context, s *shard) (records []feed.Record[Row], _ error) {
	horizon, final := r.options.horizon(time.Now())
	stop, scope, partition := rowKey(s.number, horizon), r.options.scope(), s.partition()
	if bytes.Compare(s.cursor, stop) >= 0 {
		s.scanned(false, false, final, time.Now())
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, scanTime)
	defer cancel()
	request, err := hrpc.NewScanRange(ctx, []byte(r.Name), s.cursor, stop,
		hrpc.Families(map[string][]string{r.Family: {r.options.Column}}), hrpc.NumberOfRows(uint32(r.options.PageSize)))
	if err != nil {
		return nil, err
	}
	scanner := r.client().Scan(request)
	defer scanner.Close()
	for size := 0; len(records) < r.options.PageSize && size < pageBytes; {
		var row *hrpc.Result
		if row, err = scanner.Next(); err != nil {
			break
		}
		for _, cell := range row.Cells {
			s.cursor, size = append(slices.Clone(cell.Row), 0), size+len(cell.Value)
			records = append(records, feed.Record[Row]{Partition: partition, After: scope + string(s.cursor), Value: Row{s.number, cell.Row, cell.Value}})
		}
	}
	if err != nil && err != io.EOF { //nolint:errorlint // one that is wrapped is a connection's, and no end of the scan
		s.due = time.Now()
		return records, r.failed(err)
	}
	s.scanned(len(records) > 0, err == nil, final, time.Now())
	return records, nil
}
