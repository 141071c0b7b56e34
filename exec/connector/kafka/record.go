package kafka

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Record is what the spout emits. Value, Key and each header are text if they are UTF-8, and otherwise bytes or nil.
// A header that comes several times is a list.
type Record struct {
	Value, Key any
	Topic      string
	Partition  int32
	Offset     int64
	Time       time.Time
	Headers    map[string]any
}

// entry is one step of the reader. In a partition its After is only the topic's id, which next goes before.
type entry = feed.Record[fetched]

type fetched struct {
	record *kgo.Record
	// next is the offset after it, if the entry is inPartition.
	next        int64
	inPartition bool
}

// form emits the client's records as they are, with the fields of Record.
type form struct{ row tuple.Row }

func (f *form) Emit(out *topology.SpoutOut[Record], id uint64, e *entry) {
	r := e.Value.record
	if e.Flaw != nil {
		out.Reject(id, Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset}, e.Flaw)
		return
	}
	row := f.row.Reset()
	addReadable(row, r.Value)
	addReadable(row, r.Key)
	row.Text(r.Topic).Int(int64(r.Partition)).Int(r.Offset).Time(r.Timestamp.UTC())
	if len(r.Headers) == 0 {
		row.Nil()
	} else {
		row.Any(headersOf(r))
	}
	out.EmitRow(id, row)
}

func (*form) Release(v *fetched) {
	v.record.Recycle()
	v.record = nil
}

func (*form) Position(e *entry) string {
	if !e.Value.inPartition {
		return e.After
	}
	return position(e.Value.next, e.After)
}

func position(next int64, topicID string) string { return strconv.FormatInt(next, 10) + " " + topicID }

func addReadable(row *tuple.Row, raw []byte) {
	if raw != nil && utf8.Valid(raw) {
		row.Text(view.String(raw))
	} else {
		row.Bytes(raw)
	}
}

func headersOf(r *kgo.Record) map[string]any {
	headers := map[string]any{}
	for _, header := range r.Headers {
		var value any = header.Value
		if header.Value != nil && utf8.Valid(header.Value) {
			value = string(header.Value)
		}
		feed.Collect(headers, header.Key, value)
	}
	return headers
}
