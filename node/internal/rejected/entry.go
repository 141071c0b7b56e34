package rejected

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

// All of a topology's tuples are in one shard, so a listing is one range. The layout is part of the stored format.
//
//	'e' id                  → entry
//	'r' length id chunk(2)  → some of the record's JSON
//	't'                     → totals
const (
	shard = 0

	entrySpace  = "e"
	recordSpace = "r"
	totalsKey   = "t"

	chunkSize = 1 << 20
)

func entryKey(id string) []byte { return []byte(entrySpace + id) }

func recordPrefix(id string) []byte { return tuple.AppendText([]byte(recordSpace), id) }

func chunkKey(id string, chunk int) []byte {
	return binary.BigEndian.AppendUint16(recordPrefix(id), uint16(chunk))
}

// change is something that happened to a tuple, and that a rewind may take back. The numbers are stored.
type change uint64

const (
	none change = iota
	added
	resent
	// rejectedAgain is resent, for a tuple that has been stored anew under another id.
	rejectedAgain
)

type event struct {
	change change
	// number is that of the write, or 0 for one from before all savepoints.
	number uint64
}

// entry is all that is known of a tuple but its record. It outlasts the tuple's removal for a time, so that a late repeat is recognised.
// Its Size is 0 once the record is gone for good.
type entry struct {
	rejects.Summary
	events  []event
	changed time.Time
	// migrated means that it is never forgotten, since a node that is away may yet bring a journal with the tuple.
	migrated bool
}

// last returns the latest change that counts at some moment.
func (e *entry) last(at fsm.Rejections) change {
	for _, ev := range slices.Backward(e.events) {
		undoes := func(u fsm.Undone) bool {
			return u.After < ev.number && ev.number <= u.Through && (ev.change == resent || slices.Contains(u.Replayed, e.Component))
		}
		if ev.number <= at.Number && !slices.ContainsFunc(at.Undone, undoes) {
			return ev.change
		}
	}
	return none
}

func (e *entry) storedAt(at fsm.Rejections) bool { return e.Size > 0 && e.last(at) == added }

func (e *entry) encode() []byte {
	var migrated uint64
	if e.migrated {
		migrated = 1
	}
	buf := tuple.AppendText(tuple.AppendText(nil, e.Component), e.Cause)
	for _, n := range []uint64{uint64(e.Size), uint64(e.Time.Unix()), uint64(e.Time.Nanosecond()), uint64(e.changed.Unix()), migrated} {
		buf = binary.AppendUvarint(buf, n)
	}
	for _, ev := range e.events {
		buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(ev.change)), ev.number)
	}
	return buf
}

func decodeEntry(key, value []byte) *entry {
	r := tuple.Reader{Rest: string(value)}
	e := &entry{Summary: rejects.Summary{ID: string(key[len(entrySpace):]), Component: r.Text(), Cause: r.Text(), Size: int(r.Uvarint())}}
	e.Time = time.Unix(int64(r.Uvarint()), int64(r.Uvarint())).UTC()
	e.changed, e.migrated = time.Unix(int64(r.Uvarint()), 0), r.Uvarint() == 1
	for r.Rest != "" {
		e.events = append(e.events, event{change(r.Uvarint()), r.Uvarint()})
	}
	return e
}

// encoded is a tuple on its way to the store.
type encoded struct {
	rejects.Summary
	Record []byte
}

func encode(tuples []rejects.Record) (all []encoded, _ error) {
	for _, t := range tuples {
		record, err := json.Marshal(t)
		if err != nil {
			return nil, err
		}
		all = append(all, encoded{rejects.Summary{ID: t.ID, Time: t.Time, Component: t.Component, Cause: t.Cause, Size: len(record)}, record})
	}
	return all, nil
}

// records gathers the chunks of records by id. Each record's come in order.
type records map[string][]byte

func (r records) add(key, chunk []byte) {
	id := (&tuple.Reader{Rest: string(key[len(recordSpace):])}).Text()
	r[id] = append(r[id], chunk...)
}

// decode returns those of the listed tuples that it has.
func (r records) decode(listed []rejects.Summary) (tuples []rejects.Record, _ error) {
	for _, s := range listed {
		if r[s.ID] == nil {
			continue
		}
		var t rejects.Record
		if err := json.Unmarshal(r[s.ID], &t); err != nil {
			return tuples, err
		}
		tuples = append(tuples, t)
	}
	return tuples, nil
}

// reader answers a query of one store.
type reader func(control.Query) (control.Answer, error)

// entryPage is how many bytes of entries are read at a time.
const entryPage = 4 << 20

func (read reader) eachEntry(visit func(*entry)) error {
	for from := []byte(entrySpace); ; {
		answer, err := read(control.Query{Shard: shard, Spans: control.Entries{}.With(from, control.After([]byte(entrySpace))), Limit: entryPage})
		for key, value := range answer.Entries.All() {
			visit(decodeEntry(key, value))
			from = append(key, 0)
		}
		if err != nil || !answer.Cut {
			return err
		}
	}
}
