package cdc

import (
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
)

const (
	// A batch ends at the first commit after either of these.
	batchChanges, batchBytes = 2048, 1 << 20
	// A transaction is split among batches only beyond one of these, so sinks get any smaller one whole.
	wholeChanges, wholeBytes = 10_000, 4 << 20
)

// errAltered means that the log has the table in another shape than the catalog had.
var errAltered = errors.New("the table has been altered")

// decoder turns the messages of the log into records. It does no I/O.
type decoder struct {
	*selection
	oid uint32
	// places has the place in a message of each column.
	places []int
	// at is the position after the records that are pending.
	at      position
	pending []record
	size    int
	// open is where the transaction under way commits, or 0. Seen counts its changes, of which some may be done already.
	open pglogrepl.LSN
	seen int64
}

func (d *decoder) take(message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.open, d.seen = m.FinalLSN, 0
	case *pglogrepl.CommitMessage:
		d.open, d.at.LSN, d.at.In, d.at.Done = 0, m.TransactionEndLSN, 0, 0
	case *pglogrepl.RelationMessage:
		return d.locate(m)
	case *pglogrepl.InsertMessage:
		d.change(m.RelationID, nil, m.Tuple, false)
	case *pglogrepl.UpdateMessage:
		d.change(m.RelationID, m.OldTuple, m.NewTuple, true)
	case *pglogrepl.DeleteMessage:
		d.change(m.RelationID, m.OldTuple, nil, false)
	case *pglogrepl.TruncateMessage:
		if slices.Contains(m.RelationIDs, d.oid) && d.isNew() {
			d.pending = append(d.pending, d.begin(), record{Value: Change{Op: opEnd}})
		}
	}
	return nil
}

// within reports whether a transaction has begun and not ended, on this connection or an earlier one.
func (d *decoder) within() bool { return d.open != 0 || d.at.In != 0 }

// reach notes that the server has sent all transactions that commit before a place.
func (d *decoder) reach(sent pglogrepl.LSN) {
	if !d.within() {
		d.at.LSN = max(d.at.LSN, sent)
	}
}

func (d *decoder) locate(m *pglogrepl.RelationMessage) error {
	if m.RelationID != d.oid { // a partition, whose rows come as the table's
		return nil
	}
	d.places = d.places[:0]
	for _, c := range d.columns {
		place := slices.IndexFunc(m.Columns, func(logged *pglogrepl.RelationMessageColumn) bool {
			return logged.Name == c.Name && logged.DataType == c.TypeOID
		})
		if d.places = append(d.places, place); place < 0 {
			return errAltered
		}
	}
	return nil
}

// isNew counts a change, and reports whether the copy lacks it.
func (d *decoder) isNew() bool {
	if d.seen++; d.open == d.at.In && d.seen <= d.at.Done {
		return false
	}
	d.at.In, d.at.Done = d.open, d.seen
	return true
}

func (d *decoder) change(oid uint32, was, now *pglogrepl.TupleData, update bool) {
	if oid == d.oid && d.isNew() {
		d.pending = d.appendChange(d.pending, d.cellsOf(was), d.cellsOf(now), update)
		d.size += len(d.pending[len(d.pending)-1].Value.Row)
	}
}

func (d *decoder) cellsOf(logged *pglogrepl.TupleData) []cell {
	if logged == nil {
		return nil
	}
	cells := make([]cell, len(d.places))
	for i, place := range d.places {
		c := logged.Columns[place]
		cells[i] = cell{c.Data, c.DataType == pglogrepl.TupleDataTypeToast}
	}
	return cells
}

// due reports whether the pending records should leave. Idle means that no more of the log has arrived.
func (d *decoder) due(idle bool) bool {
	if d.within() {
		return len(d.pending) > batchChanges+wholeChanges || d.size > batchBytes+wholeBytes
	}
	return len(d.pending) >= batchChanges || d.size >= batchBytes || idle && len(d.pending) > 0
}

func (d *decoder) flush() (records []record) {
	records, d.pending, d.size = d.pending, nil, 0
	return records
}
