package revise

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/tuple"
)

// row is one emit. Its output is nil if it was stored by a version whose fields are no longer known.
type row struct {
	output *output
	direct int
	values string
}

// Rows is all that has been emitted for one result.
type Rows struct {
	// Revision is that of the latest change.
	Revision int
	// most is how many rows the result has ever had at once. Any beyond those is a first row.
	most int
	rows []row
}

// Capture returns what a call emits, which is not sent. The rows are good until the next Capture.
func (p *Part) Capture(call func() error) (Rows, error) {
	p.capturing, p.rows, p.captured = true, p.rows[:0], p.captured[:0]
	defer func() { p.capturing = false }()
	err := call()
	return Rows{rows: p.rows, most: len(p.rows)}, err
}

// Clone returns rows that outlast the next Capture.
func (r Rows) Clone() Rows {
	r.rows = slices.Clone(r.rows)
	for i := range r.rows {
		r.rows[i].values = string([]byte(r.rows[i].values))
	}
	return r
}

var errOtherFields = errors.New("a row cannot be taken back, since a version with other fields emitted it")

// Send emits what has changed between two states of a result, pairing their rows in order, and returns the later as it is to be stored.
// The change has the result's identity, times and next revision. If its Kind is Replaced, no row counts as a first one.
func (p *Part) Send(of tuple.Change, earlier, later Rows) Rows {
	later.Revision, later.most = earlier.Revision, max(earlier.most, len(later.rows))
	for i := range max(len(earlier.rows), len(later.rows)) {
		var was, now row
		if i < len(earlier.rows) {
			if was = earlier.rows[i]; was.output == nil && len(p.outputs) > 0 {
				p.outputs[0].Refuse(errOtherFields, tuple.New(p.outputs[0].Schema, 0, was.values).String(), nil)
			}
		}
		if i < len(later.rows) {
			now = later.rows[i]
		}
		if was == now {
			continue
		}
		c := of
		if c.ID, later.Revision = of.ID.Nth(i), of.Revision; i < earlier.most {
			c.Kind = tuple.Replaced
		}
		if was.output != nil && was.output == now.output && was.direct == now.direct {
			c.Previous = tuple.New(was.output.Schema, 0, was.values)
		} else if was.output != nil {
			revoked := c
			revoked.Kind = tuple.Revoked
			was.output.send(was.values, was.direct, revoked)
		}
		if now.output != nil {
			now.output.send(now.values, now.direct, c)
		}
	}
	return later
}

// Append appends the rows' stored form, which is empty for a result that has never had any.
func (r Rows) Append(buf []byte) []byte {
	if r.most == 0 {
		return buf
	}
	buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(r.Revision)), uint64(r.most))
	for _, row := range r.rows {
		buf = tuple.AppendText(binary.AppendVarint(binary.AppendUvarint(buf, uint64(row.output.layout)), int64(row.direct)), row.values)
	}
	return buf
}

// Read reverses Append, and reports whether all the rows can be taken back.
func (p *Part) Read(stored string) (rows Rows, fit bool) {
	if stored == "" {
		return rows, true
	}
	r := tuple.Reader{Rest: stored}
	rows.Revision, rows.most = int(r.Uvarint()), int(r.Uvarint())
	for r.Rest != "" && r.Err() == nil {
		layout, read := uint16(r.Uvarint()), row{direct: int(r.Varint()), values: r.Text()}
		if i := slices.IndexFunc(p.outputs, func(o *output) bool { return o.layout == layout }); i >= 0 {
			read.output = p.outputs[i]
		} else {
			p.convert(&read, layout)
		}
		rows.rows = append(rows.rows, read)
	}
	return rows, !slices.ContainsFunc(rows.rows, func(r row) bool { return r.output == nil })
}

// convert gives a row of an earlier version the present fields, by name. Those that it lacked are null, as they are in a table.
func (p *Part) convert(r *row, layout uint16) {
	i := slices.IndexFunc(p.outputs, func(o *output) bool { return o.Schema.Stream == conf.DefaultStream })
	if i < 0 {
		return
	}
	slot, _ := conf.FindSlot(checkpointed.Of(p.task).Slots(), p.task.Component.ID, p.task.Component.States[0].Name)
	for _, fields := range slot.Layouts {
		if layoutOf(conf.DefaultStream, fields) != layout {
			continue
		}
		var converted tuple.Row
		earlier := tuple.New(&tuple.Schema{Fields: fields}, 0, r.values)
		for _, field := range p.outputs[i].Schema.Fields {
			converted.Value(earlier.Field(field))
		}
		encoded, _ := converted.Encoded() // its values have travelled before
		r.output, r.values = p.outputs[i], string(encoded)
		return
	}
}
