package rejected

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/internal/shards"
)

// lateLimit is well above how long a worker's retry may take to bring a removed tuple once more.
const lateLimit = 10 * time.Minute

// edit is one request to change a store. It has only some of these.
type edit struct {
	// Add is refused once the store has reached Limit, unless that is 0.
	Add   []encoded
	Limit int
	// Migrated says that Add and Discard come from a journal.
	Migrated bool
	// These hold ids. Those to Forget go only if nothing needs them any more.
	Discard, Resent, RejectedAgain, Forget []string
	RaiseLimit, LowerLimit                 bool
}

func (e edit) ids() []string {
	ids := slices.Concat(e.Discard, e.Resent, e.RejectedAgain, e.Forget)
	for _, t := range e.Add {
		ids = append(ids, t.ID)
	}
	return ids
}

func (e edit) Bytes() int {
	size := 64 * len(e.ids())
	for _, t := range e.Add {
		size += t.Size
	}
	return size
}

// totals is stored, so that a write reads only the entries that it names.
type totals struct {
	// Bytes is the size of the tuples that are stored, given the rewinds in Undone.
	Bytes  int    `json:"bytes"`
	Undone string `json:"undone"`
	// Headroom is how far the store may grow past its limit, for a resend.
	Headroom int `json:"headroom,omitempty"`
}

// moments are those at which a name's tuples can be looked at: the present, and its savepoints.
type moments struct {
	present fsm.Rejections
	saved   []fsm.Rejections
	now     time.Time
}

func momentsOf(state *fsm.State, name string, now time.Time) moments {
	m := moments{present: state.Kept[name].Rejections(), now: now}
	for _, p := range state.Savepoints {
		if p.Rejections.Store == m.present.Store {
			m.saved = append(m.saved, p.Rejections)
		}
	}
	return m
}

// spent reports whether an entry takes room that nothing needs.
func (m moments) spent(e *entry) bool {
	return m.now.Sub(e.changed) >= lateLimit && !e.storedAt(m.present) && !slices.ContainsFunc(m.saved, e.storedAt) && (e.Size > 0 || !e.migrated)
}

// batch works out one write. Its present includes that write.
type batch struct {
	moments
	entries map[string]*entry
	totals  totals
	changes control.Entries
}

// plan turns edits into the changes of the next write.
func plan(read reader, at moments, edits []edit) (shards.Batch, error) {
	b := batch{moments: at, entries: map[string]*entry{}}
	b.present.Number++
	stored, err := b.load(read, edits)
	if err != nil {
		return shards.Batch{}, err
	}
	out := shards.Batch{Refusals: map[int]fsm.Refusal{}}
	for i, e := range edits {
		if b.overflows(e) {
			out.Refusals[i] = fsm.Refusal(fmt.Sprintf("the store of rejected tuples is at its limit of %d MiB: send them through with `gale rejected --resend`, "+
				"delete them with `gale rejected --discard`, or subscribe a bolt to the rejected stream", e.Limit>>20))
		} else {
			b.apply(e)
		}
	}
	if len(b.changes) > 0 || b.totals != stored {
		encoded, _ := json.Marshal(b.totals) // plain data always encodes
		out.Changes = map[int]control.Entries{shard: b.changes.With([]byte(totalsKey), encoded)}
	}
	return out, nil
}

// load reads what the edits name, and returns the totals as they were stored. After a rewind it counts them again.
func (b *batch) load(read reader, edits []edit) (stored totals, _ error) {
	keys := control.Entries{}.With([]byte(totalsKey), nil)
	for _, e := range edits {
		for _, id := range e.ids() {
			keys = keys.With(entryKey(id), nil)
		}
	}
	answer, err := read(control.Query{Shard: shard, Spans: keys})
	for key, value := range answer.Entries.All() {
		if string(key) == totalsKey {
			err = json.Unmarshal(value, &stored)
		} else {
			e := decodeEntry(key, value)
			b.entries[e.ID] = e
		}
	}
	b.totals = stored
	if undone := fmt.Sprint(b.present.Undone); err == nil && undone != stored.Undone {
		b.totals = totals{Undone: undone}
		err = read.eachEntry(func(e *entry) { b.totals.Bytes += b.sizeOf(e) })
	}
	return stored, err
}

func (b *batch) sizeOf(e *entry) int {
	if e == nil || !e.storedAt(b.present) {
		return 0
	}
	return e.Size
}

// isNew is false for a tuple that is stored or has been removed, so that a retry uses no room and undoes no removal.
func (b *batch) isNew(id string) bool {
	e := b.entries[id]
	return e == nil || e.Size > 0 && e.last(b.present) == none
}

// overflows goes by what is stored already, or a tuple larger than the limit would wait for ever.
func (b *batch) overflows(e edit) bool {
	return e.Limit > 0 && b.totals.Bytes >= e.Limit+b.totals.Headroom && slices.ContainsFunc(e.Add, func(t encoded) bool { return b.isNew(t.ID) })
}

func (b *batch) apply(e edit) {
	for _, t := range e.Add {
		b.add(t, e.Migrated)
	}
	for _, id := range e.Discard {
		b.update(id, func(t *entry) {
			t.migrated = t.migrated || e.Migrated
			b.dropRecord(t)
		})
	}
	for _, id := range e.Resent {
		if b.sizeOf(b.entries[id]) > 0 {
			b.update(id, func(t *entry) { t.events = append(t.events, event{resent, b.present.Number}) })
		}
	}
	for _, id := range e.RejectedAgain {
		if t := b.entries[id]; t != nil && t.last(b.present) == resent {
			b.update(id, func(t *entry) { t.events[len(t.events)-1].change = rejectedAgain })
		}
	}
	for _, id := range e.Forget {
		b.forget(id)
	}
	if e.RaiseLimit {
		b.totals.Headroom = 2 * b.totals.Bytes
	} else if e.LowerLimit {
		b.totals.Headroom = 0
	}
}

func (b *batch) add(t encoded, migrated bool) {
	number := b.present.Number
	if migrated {
		number = 0
	}
	if isNew := b.isNew(t.ID); isNew || migrated && !b.entries[t.ID].migrated {
		b.update(t.ID, func(e *entry) {
			e.migrated = e.migrated || migrated
			if !isNew {
				return
			}
			b.deleteChunks(e)
			e.Summary, e.events = t.Summary, append(e.events, event{added, number})
			for chunk := 0; chunk*chunkSize < t.Size; chunk++ {
				b.changes = b.changes.With(chunkKey(t.ID, chunk), t.Record[chunk*chunkSize:min((chunk+1)*chunkSize, t.Size)])
			}
		})
	}
}

func (b *batch) forget(id string) {
	e := b.entries[id]
	if e == nil || !b.spent(e) {
		return
	}
	if e.migrated {
		b.update(id, b.dropRecord)
		return
	}
	b.deleteChunks(e)
	b.changes = b.changes.With(entryKey(id), nil)
	delete(b.entries, id)
}

// update changes an entry, which it makes if need be, and keeps the totals true.
func (b *batch) update(id string, alter func(*entry)) {
	if b.entries[id] == nil {
		b.entries[id] = &entry{Summary: rejects.Summary{ID: id}}
	}
	e := b.entries[id]
	b.totals.Bytes -= b.sizeOf(e)
	alter(e)
	b.totals.Bytes += b.sizeOf(e)
	e.changed = b.now
	b.changes = b.changes.With(entryKey(id), e.encode())
}

func (b *batch) dropRecord(e *entry) {
	b.deleteChunks(e)
	e.Summary, e.events = rejects.Summary{ID: e.ID}, nil
}

func (b *batch) deleteChunks(e *entry) {
	for chunk := 0; chunk*chunkSize < e.Size; chunk++ {
		b.changes = b.changes.With(chunkKey(e.ID, chunk), nil)
	}
}
