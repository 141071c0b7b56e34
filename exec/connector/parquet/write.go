package parquet

import (
	"encoding/binary"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/tuple"
)

const (
	// A row group ends at groupSize bytes of tuples, which bounds the memory for writing and for reading it.
	groupSize = 32 << 20
	// Values go to the columns batchRows rows at a time, or sooner at batchSize bytes.
	batchRows, batchSize = 512, 256 << 10
	// A column of text whose dictionary passes dictionarySize does without for the rest of its row group.
	dictionarySize = 256 << 10
	decimalBytes   = 16
)

// ordered is a group whose fields keep their order. The library's are sorted by name.
type ordered struct {
	pq.Group
	fields []pq.Field
}

func (o ordered) Fields() []pq.Field { return o.fields }

func schemaOf(fields []string, types []columnType) *pq.Schema {
	root := ordered{Group: pq.Group{}}
	for i, field := range fields {
		node := pq.Optional(types[i].leaf())
		if types[i].list {
			node = pq.Optional(pq.List(node))
		}
		root.Group[field], root.fields = node, append(root.fields, pq.Group{field: node}.Fields()...)
	}
	return pq.NewSchema("gale", root)
}

func (t columnType) leaf() pq.Node {
	switch t.storage {
	case asBool:
		return pq.Leaf(pq.BooleanType)
	case asInt:
		return pq.Int(64)
	case asFloat:
		return pq.Leaf(pq.DoubleType)
	case asDecimal:
		return pq.Decimal(t.scale, precision, pq.FixedLenByteArrayType(decimalBytes))
	case asMicros:
		return pq.Timestamp(pq.Microsecond)
	case asNanos:
		return pq.Timestamp(pq.Nanosecond)
	case asBytes:
		return pq.Encoded(pq.Leaf(pq.ByteArrayType), &pq.Plain)
	case asJSON:
		return pq.Encoded(pq.JSON(), &pq.Plain)
	}
	return pq.Encoded(pq.String(), &pq.RLEDictionary)
}

// quickSnappy compresses as Snappy's own library does. The Parquet library's way takes twice as long, for a few percent.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(to, page []byte) ([]byte, error) {
	return s2.EncodeSnappy(to[:cap(to)], page), nil
}

// write uses only the pages, encodings and compression that every reader knows.
func write(file io.Writer, schema *pq.Schema, fields []string, types []columnType, rows lake.Rows) error {
	w := pq.NewGenericWriter[any](file, schema, pq.Compression(quickSnappy{&pq.Snappy}), pq.DataPageVersion(1), pq.DictionaryMaxBytes(dictionarySize), pq.WriteBufferSize(0))
	b, cells := batch{values: make([][]pq.Value, len(fields))}, cellReader{columns: fields}
	count, size, grouped := 0, 0, 0
	for in := range rows {
		for i, v := range cells.of(in) {
			b.add(i, types[i], v)
		}
		if count, size = count+1, size+len(in.Encoded()); count < batchRows && size < batchSize {
			continue
		}
		if err := b.flush(w); err != nil {
			return err
		}
		if grouped, count, size = grouped+size, 0, 0; grouped >= groupSize {
			if err := w.Flush(); err != nil {
				return err
			}
			grouped = 0
		}
	}
	if err := b.flush(w); err != nil {
		return err
	}
	return w.Close()
}

// batch has the values of some rows, by column. Their bytes are in data.
type batch struct {
	values [][]pq.Value
	data   []byte
}

func (b *batch) flush(w *pq.GenericWriter[any]) error {
	for i, column := range w.ColumnWriters() {
		if len(b.values[i]) == 0 {
			continue
		}
		if _, err := column.WriteRowValues(b.values[i]); err != nil {
			return err
		}
		b.values[i] = b.values[i][:0]
	}
	b.data = b.data[:0]
	return nil
}

func (b *batch) add(column int, t columnType, v tuple.Value) {
	switch {
	case v.Kind() == tuple.Nil:
		b.values[column] = append(b.values[column], pq.Value{}.Level(0, 0, column))
	case t.list:
		b.addList(column, t, v)
	default:
		b.values[column] = append(b.values[column], b.valueOf(t, v).Level(0, 1, column))
	}
}

// addList gives the definition level 1 to a list that is empty, 2 to a null item, and 3 to any other.
func (b *batch) addList(column int, t columnType, list tuple.Value) {
	if list.Len() == 0 {
		b.values[column] = append(b.values[column], pq.Value{}.Level(0, 1, column))
	}
	for i, item := range list.Items() {
		value, definition := pq.Value{}, 2
		if item.Kind() != tuple.Nil {
			value, definition = b.valueOf(t, item), 3
		}
		b.values[column] = append(b.values[column], value.Level(min(i, 1), definition, column))
	}
}

func (b *batch) valueOf(t columnType, v tuple.Value) pq.Value {
	start := len(b.data)
	switch t.storage {
	case asBool:
		truth, _ := v.Bool()
		return pq.BooleanValue(truth)
	case asInt:
		n, _ := v.Int()
		return pq.Int64Value(n)
	case asFloat:
		f, _ := v.Float()
		return pq.DoubleValue(f)
	case asMicros:
		at, _ := v.Time()
		return pq.Int64Value(at.UnixMicro())
	case asNanos:
		at, _ := v.Time()
		return pq.Int64Value(at.UnixNano())
	case asDecimal:
		d, _ := v.Decimal()
		b.data = appendUnits(b.data, d, t.scale)
		return pq.FixedLenByteArrayValue(b.data[start:])
	case asJSON:
		b.data = v.AppendJSON(b.data)
	default:
		text, isText := v.Text()
		if !isText {
			text = strings.Trim(v.String(), `"`)
		} else if t.storage == asText && !utf8.ValidString(text) {
			text = strings.ToValidUTF8(text, "\uFFFD")
		}
		b.data = append(b.data, text...)
	}
	return pq.ByteArrayValue(b.data[start:])
}

// appendUnits appends a decimal that fits, times ten to the scale, as a big-endian integer of 128 bits.
func appendUnits(buf []byte, d tuple.Decimal, scale int) []byte {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(d.String(), "-"), ".")
	var high, low uint64
	for i := range len(whole) + scale {
		digit := byte('0')
		if i < len(whole) {
			digit = whole[i]
		} else if i-len(whole) < len(fraction) {
			digit = fraction[i-len(whole)]
		}
		over, times := bits.Mul64(low, 10)
		sum, carry := bits.Add64(times, uint64(digit-'0'), 0)
		high, low = high*10+over+carry, sum
	}
	if d.Sign() < 0 {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, high), low)
}
