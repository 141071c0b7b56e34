package hbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"

	"github.com/gale/gale/exec/connector/internal/feed"
)

// Late says what becomes of a row that is written when its shard has been read past its key.
type Late string

// HBase does not tell such a row from one that has been written again, so it is rejected unless the user says which it is.
const (
	RejectLate Late = "reject"
	EmitLate   Late = "emit"
	SkipLate   Late = "skip"
)

const (
	// After a sweep a shard has none for lagsPerSweep times the lag or, up to longestRest, the time that the sweep took.
	lagsPerSweep, longestRest = 6, 5 * time.Minute
	// mostAhead is how far HBase lets its servers' clocks differ. A timestamp that is further ahead is no time of writing.
	mostAhead = 30 * time.Second
)

// sweep finds late rows by their cells' timestamps. It is stored as a position of its own.
//
// A cell is timely if it was written so soon that the shard's scan must have met it. The scan passes any other only if it is older than Since.
// So the cells behind the cursor that are neither timely nor older than Since are exactly those that have not been read.
type sweep struct {
	// First is the key at which the shard's reading began.
	First []byte `json:"first"`
	// Since and Until are Unix milliseconds. While a sweep from one to the other is under way, it has come to the key Next, and the cursor stands still.
	Since uint64 `json:"since"`
	Until uint64 `json:"until,omitempty"`
	Next  []byte `json:"next,omitempty"`

	// began is that of the last sweep. Fresh means that the scan has had no turn since that ended.
	due, began time.Time
	fresh      bool
	// span is the most seconds of keys for one scan. It shrinks after a failure, in case the server has too much to go through.
	span int64
	// held is the key before which the scan has stopped, to wait for a sweep. Awaited means that it still does.
	held    []byte
	awaited bool
}

func (s *shard) sweepPartition() string { return s.partition() + "/swept" }

// margin allows for a put that is under way, and for a server's clock.
func (o SpoutOptions) margin() time.Duration { return min(o.Lag/2, 5*time.Second) }

func (o SpoutOptions) settledAt(now time.Time) uint64 {
	return uint64(now.Add(-o.margin()).UnixMilli())
}

func secondOf(key []byte) int64 {
	var padded [5]byte
	copy(padded[:], key)
	return int64(binary.BigEndian.Uint32(padded[1:]))
}

func (o SpoutOptions) timely(cell *pb.Cell) bool {
	return cell.GetTimestamp() < o.settledAt(time.Unix(secondOf(cell.Row)+1, 0).Add(o.Lag))
}

// resumeSweep follows resume.
func (o SpoutOptions) resumeSweep(s *shard, saved []byte, now time.Time) {
	encoded, known := bytes.CutPrefix(saved, []byte(o.scope()))
	if !known || json.Unmarshal(encoded, &s.sweep) != nil {
		s.sweep = sweep{First: s.cursor, Since: o.settledAt(now), due: now.Add(lagsPerSweep * o.Lag)}
		if o.Start != 0 {
			s.sweep.First = rowKey(s.number, o.Start)
		}
	}
	s.sweep.span = lastSecond
}

// sweepRecord saves how far the sweep has come. With SkipLate that is nowhere, so another setting does not take what was read for late.
func (o SpoutOptions) sweepRecord(s *shard) feed.Record[Row] {
	record := feed.Record[Row]{Partition: s.sweepPartition(), Silent: true}
	if o.Late != SkipLate {
		encoded, _ := json.Marshal(s.sweep) // plain data always encodes
		record.After = o.scope() + string(encoded)
	}
	return record
}

// holdsBack reports whether the scan must wait for a sweep before it passes a cell. It waits only once for a row, which may be written again and again.
func (o SpoutOptions) holdsBack(w *sweep, cell *pb.Cell, now time.Time) bool {
	written := cell.GetTimestamp()
	if o.Late == SkipLate || written < w.Since || o.timely(cell) || written > uint64(now.Add(mostAhead).UnixMilli()) || bytes.Equal(w.held, cell.Row) {
		return false
	}
	w.held, w.awaited, w.due = bytes.Clone(cell.Row), true, time.UnixMilli(int64(written)+1).Add(o.margin())
	return true
}

func (s *shard) awaitSweep(now time.Time) {
	s.behind, s.due = true, now.Add(min(s.sweep.due.Sub(now), longestPause))
}

// sweeps reports whether the shard's next scan is for late rows.
func (o SpoutOptions) sweeps(w *sweep, now time.Time) bool {
	return o.Late != SkipLate && (w.Until != 0 || !w.fresh && !now.Before(w.due))
}

// sweep makes one scan behind the cursor.
func (r *reader) sweep(ctx context.Context, s *shard) (records []feed.Record[Row], _ error) {
	o, w := r.options, &s.sweep
	if s.due = time.Now(); w.Until == 0 {
		w.Until, w.Next, w.began = max(o.settledAt(s.due), w.Since+1), w.First, s.due
	}
	if bytes.Compare(w.Next, s.cursor) < 0 {
		stop, span := s.cursor, secondOf(s.cursor)-secondOf(w.Next)
		if span > w.span {
			stop, span = rowKey(s.number, secondOf(w.Next)+w.span), w.span
		}
		cells, next, err := r.fetch(ctx, w.Next, stop, hrpc.TimeRangeUint64(w.Since, w.Until))
		if err != nil {
			w.span = max(span/2, 1)
			return nil, r.failed(err)
		}
		for _, cell := range cells {
			if !o.timely(cell) {
				w.Next = keyAfter(cell.Row)
				records = append(records, o.lateRecord(s, cell))
			}
		}
		w.Next, w.span = next, min(2*w.span, lastSecond)
		if bytes.Compare(next, stop) > 0 { // the region goes on
			w.Next = stop
		}
	}
	if bytes.Compare(w.Next, s.cursor) >= 0 {
		w.Since, w.Until, w.Next, w.awaited, w.fresh = w.Until, 0, nil, false, true
		w.due = time.Now().Add(max(lagsPerSweep*o.Lag, min(lagsPerSweep*time.Since(w.began), longestRest)))
	}
	return append(records, o.sweepRecord(s)), nil
}

func (o SpoutOptions) lateRecord(s *shard, cell *pb.Cell) feed.Record[Row] {
	record := o.sweepRecord(s)
	record.Value, record.Silent = Row{s.number, cell.Row, cell.Value}, false
	if o.Late != EmitLate {
		record.Flaw = fmt.Errorf("the row was written at %s, when its shard had been read past it, so it is late or has been written again; "+
			"resend it if it is new, and raise `lag` or set `late`", time.UnixMilli(int64(cell.GetTimestamp())).UTC().Format(time.RFC3339))
	}
	return record
}
