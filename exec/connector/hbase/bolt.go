package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"sync"
	"time"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/zeebo/xxh3"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/topology"
)

// BoltOptions say what a bolt writes.
type BoltOptions struct {
	Table
	// Key names the field that is the row's key.
	Key string
	// Columns maps each column to the field that fills it. Without it, every field but the key has a column of its name.
	Columns map[string]string
	// Time, if set, names a field, and has keys start as the spout's do: with one of the Shards, and that field's seconds.
	Time   string
	Shards int
}

// HBase's own limits, by default.
const mostKeyBytes, mostCellBytes = math.MaxInt16, 10_000_000

// AddBolt adds a bolt that puts a row for each tuple. A put that is repeated leaves the same row.
func AddBolt(t *topology.Topology, id string, parallelism int, options BoltOptions,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	if (options.Time == "") != (options.Shards == 0) {
		return nil, &conf.Problem{Component: id, Key: "shards", Message: "time and shards go together"}
	} else if err := options.check(id, cmp.Or(options.Shards, 1)); err != nil {
		return nil, err
	}
	c := sink.Add(t, id, parallelism, 500, func(*topology.Task) (sink.Writer, error) {
		return &writer{connection{Table: options.Table}, options}, nil
	}, inputs...).Key(options.Key).Unmarked().Repeats()
	if options.Time != "" { // each time has a row of its own
		return c.TakesRevisions(), nil
	}
	return c.UpsertsRevisions(), nil
}

type writer struct {
	connection
	options BoltOptions
}

// row returns a tuple's key and cells. Null leaves a cell as it is.
func (o BoltOptions) row(in topology.Tuple) (key []byte, cells map[string][]byte, err error) {
	if err := sink.Require(in, o.Key, o.Time); err != nil {
		return nil, nil, err
	}
	if key = sink.Key(in.Field(o.Key)); len(key) == 0 || len(key) > mostKeyBytes-100 {
		return nil, nil, fmt.Errorf("its key has %d bytes, and must have from 1 to %d", len(key), mostKeyBytes-100)
	}
	if o.Time != "" {
		nanos, err := in.Field(o.Time).EventTime()
		if seconds := nanos / int64(time.Second); err != nil || seconds < 0 || seconds > lastSecond {
			return nil, nil, fmt.Errorf("field %q: %w", o.Time, cmp.Or(err, errors.New("a key holds only the years 1970 to 2106")))
		}
		key = append(rowKey(int(xxh3.Hash(key)%uint64(o.Shards)), nanos/int64(time.Second)), key...)
	}
	cells = map[string][]byte{}
	for column, field := range o.Columns {
		if err := sink.Require(in, field); err != nil {
			return nil, nil, err
		}
		cells[column] = sink.Bytes(in.Field(field))
	}
	for field, value := range in.All() {
		if len(o.Columns) == 0 && field != o.Key {
			cells[field] = sink.Bytes(value)
		}
	}
	if maps.DeleteFunc(cells, func(_ string, value []byte) bool { return value == nil }); len(cells) == 0 {
		return nil, nil, errors.New("it has no value to write, besides its key")
	} else if len(in.Encoded()) > mostCellBytes {
		return nil, nil, fmt.Errorf("it has more than the %d bytes that HBase takes", mostCellBytes)
	}
	return key, cells, nil
}

func (w *writer) Check(in topology.Tuple) error {
	_, _, err := w.options.row(in)
	return err
}

// put is the tuples of one row, merged so that puts can go side by side and the last value still wins. A nil cell is deleted.
type put struct {
	cells  map[string][]byte
	tuples []int
	err    error
}

func (w *writer) Write(ctx context.Context, chunk sink.Chunk) error {
	puts, refused := map[string]*put{}, map[int]error{}
	for i, in := range chunk.Pending() {
		in, c := in.CutChange()
		if c.Retracts() {
			_ = w.gather(puts, i, c.Previous, true) // if it has no row, it was never written
		}
		if c.Kind != topology.Revoked {
			if err := w.gather(puts, i, in, false); err != nil { // an earlier version prepared it
				refused[i] = err
			}
		}
	}
	if err := chunk.Refuse(refused); err != nil {
		return err
	}
	w.send(ctx, puts)
	var outage, refusal error
	failed := map[int]bool{} // a revision may be in two puts
	for _, p := range puts {
		for _, i := range p.tuples {
			failed[i] = failed[i] || p.err != nil
		}
		switch {
		case p.err == nil:
		case blamesRow(p.err):
			refusal = sink.Blame(w.describe(p.err))
		default:
			outage = p.err
		}
	}
	for i := range failed {
		if !failed[i] {
			chunk.Written(i)
		}
	}
	if outage != nil {
		return w.failed(outage)
	}
	return refusal
}

// gather adds a tuple's cells to the put of its row, or has them deleted.
func (w *writer) gather(puts map[string]*put, index int, in topology.Tuple, deleted bool) error {
	key, cells, err := w.options.row(in)
	if err != nil {
		return err
	}
	p := puts[string(key)]
	if p == nil {
		p = &put{cells: map[string][]byte{}}
		puts[string(key)] = p
	}
	for column, value := range cells {
		if p.cells[column] = value; deleted {
			p.cells[column] = nil
		}
	}
	p.tuples = append(p.tuples, index)
	return nil
}

func (w *writer) send(ctx context.Context, puts map[string]*put) {
	client := w.client()
	var sending sync.WaitGroup
	for key, p := range puts {
		sending.Go(func() {
			kept, deleted := maps.Clone(p.cells), maps.Clone(p.cells)
			maps.DeleteFunc(kept, func(_ string, value []byte) bool { return value == nil })
			maps.DeleteFunc(deleted, func(_ string, value []byte) bool { return value != nil })
			var request *hrpc.Mutate
			if len(deleted) > 0 {
				if request, p.err = hrpc.NewDelStr(ctx, w.Name, key, map[string]map[string][]byte{w.Family: deleted}); p.err == nil {
					_, p.err = client.Delete(request)
				}
			}
			if len(kept) > 0 && p.err == nil {
				if request, p.err = hrpc.NewPutStr(ctx, w.Name, key, map[string]map[string][]byte{w.Family: kept}); p.err == nil {
					_, p.err = client.Put(request)
				}
			}
		})
	}
	sending.Wait()
}

// rowFaults match a cell over the server's limit, and a table's constraint. The client gives a Java exception only as text.
var rowFaults = regexp.MustCompile(`with size \d+ exceeds limit|\.ConstraintException`)

func blamesRow(err error) bool { return rowFaults.MatchString(err.Error()) }
