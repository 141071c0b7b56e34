package rejected

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
)

// memory is one topology's shard, in a map.
type memory struct {
	t    *testing.T
	keys map[string][]byte
	moments
}

func newMemory(t *testing.T) *memory {
	return &memory{t: t, keys: map[string][]byte{}, moments: moments{now: time.Unix(1e9, 0)}}
}

// read cuts each range short, so that paging is tried.
func (m *memory) read(q control.Query) (a control.Answer, _ error) {
	for from, to := range q.SortedSpans() {
		if to == nil {
			if value, has := m.keys[string(from)]; has {
				a.Entries = a.Entries.With(from, value)
			}
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(m.keys)) {
			if key >= string(from) && key < string(to) && !a.Cut {
				a.Entries = a.Entries.With([]byte(key), m.keys[key])
				a.Cut = len(a.Entries) > 500
			}
		}
	}
	return a, nil
}

func (m *memory) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *memory) write(edits ...edit) (refusals map[int]fsm.Refusal) {
	batch, err := plan(m.read, m.moments, edits)
	m.must(err)
	for key, value := range batch.Changes[shard].All() {
		m.keys[string(key)] = value
		if value == nil {
			delete(m.keys, string(key))
		}
	}
	m.present.Number += uint64(len(batch.Changes))
	return batch.Refusals
}

func (m *memory) add(limit int, tuples ...rejects.Record) edit {
	all, err := encode(tuples)
	m.must(err)
	return edit{Add: all, Limit: limit}
}

func (m *memory) collect() {
	m.now = m.now.Add(lateLimit)
	spent, err := reader(m.read).spent(m.moments)
	m.must(err)
	m.write(edit{Forget: spent})
}

func (m *memory) stored() (ids []string) {
	listed, err := reader(m.read).list(m.present)
	m.must(err)
	tuples, err := reader(m.read).records(listed, m.present)
	m.must(err)
	for _, t := range tuples {
		ids = append(ids, t.ID)
	}
	return slices.Sorted(slices.Values(ids))
}

// The model's savepoints are copies of the set of tuples.
func TestARewindGivesTheTuplesOfItsSavepointLessThoseDiscarded(t *testing.T) {
	for seed := range uint64(30) {
		m, random := newMemory(t), rand.New(rand.NewPCG(seed, 0))
		model, discarded := map[string]bool{}, map[string]bool{}
		var copies []map[string]bool
		for step := range 80 {
			id := fmt.Sprint("id", step)
			some := append(slices.Sorted(maps.Keys(model)), "unknown")[random.IntN(len(model)+1)]
			switch random.IntN(9) {
			case 0:
				m.saved, copies = append(m.saved, m.present), append(copies, maps.Clone(model))
			case 1:
				if len(copies) > 0 {
					i := random.IntN(len(copies))
					m.present, model = m.present.RewoundTo(fsm.Savepoint{Rejections: m.saved[i]}, []string{"bolt"}), maps.Clone(copies[i])
					maps.DeleteFunc(model, func(id string, _ bool) bool { return discarded[id] })
				}
			case 2:
				m.write(edit{Discard: []string{some}}, m.add(0, rejects.Record{ID: some, Component: "bolt"}))
				delete(model, some)
				discarded[some] = true
			case 3:
				m.write(edit{Resent: []string{some}})
				if model[some] { // a late repeat does not bring it back
					m.write(m.add(0, rejects.Record{ID: some, Component: "bolt"}))
				}
				delete(model, some)
			case 4:
				m.collect()
			default:
				add := m.add(0, rejects.Record{ID: id, Component: "bolt"})
				m.write(add, add)
				model[id] = true
			}
			if got, want := m.stored(), slices.Sorted(maps.Keys(model)); !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d: %v are stored, want %v", seed, step, got, want)
			}
		}
		m.saved = nil
		m.write(edit{Resent: m.stored()})
		m.collect()
		var left totals
		m.must(json.Unmarshal(m.keys[totalsKey], &left))
		if len(m.keys) != 1 || left.Bytes != 0 {
			t.Errorf("seed %d: an empty store has %d keys, and counts %d bytes", seed, len(m.keys), left.Bytes)
		}
	}
}

func TestARewindKeepsOnceWhatDoesNotComeAgain(t *testing.T) {
	m := newMemory(t)
	of := func(component, id string) edit { return m.add(0, rejects.Record{ID: id, Component: component}) }
	m.write(of("once", "passed"), of("once", "failed"))
	saved := m.present
	m.write(of("once", "later"), of("replayed", "owed"), of("replayed", "replayed"), edit{Resent: []string{"passed", "failed", "owed"}})
	m.write(of("once", "failed anew"), edit{RejectedAgain: []string{"failed"}})
	m.present = m.present.RewoundTo(fsm.Savepoint{Rejections: saved}, []string{"replayed"})
	m.write(of("replayed", "owed")) // the savepoint's state had yet to store it
	if got, want := m.stored(), []string{"failed anew", "later", "owed", "passed"}; !slices.Equal(got, want) {
		t.Errorf("%q are stored, want %q", got, want)
	}
}

func TestAFullStoreTakesOnlyRepeatsAndResends(t *testing.T) {
	m := newMemory(t)
	large := func(id string) edit { return m.add(1<<20, rejects.Record{ID: id, Encoded: make([]byte, 2<<20)}) }
	refusals := m.write(large("first"), large("first"), large("refused"), edit{RaiseLimit: true}, large("resent"), edit{LowerLimit: true}, large("late"))
	if got := slices.Sorted(maps.Keys(refusals)); !slices.Equal(got, []int{2, 6}) || !slices.Equal(m.stored(), []string{"first", "resent"}) {
		t.Errorf("%v are refused, and %v stored", refusals, m.stored())
	}
}

func TestJournalsMigrateInAnyOrderAndAnyNumberOfTimes(t *testing.T) {
	line := func(record string) string {
		return fmt.Sprintf("%08x %s\n", crc32.ChecksumIEEE([]byte(record)), record)
	}
	tuple := func(id string) string { return line(`{"id":"` + id + `","component":"bolt","tuple":{}}`) }
	journals := []string{
		journalHeader + tuple("both") + tuple("removed") + tuple("resent") + "00000000" + tuple("damaged")[8:] + strings.TrimSuffix(tuple("torn"), "\n"),
		journalHeader + tuple("both") + line(`{"id":"removed","removed":true}`) + tuple("second"),
	}
	for range 2 {
		slices.Reverse(journals)
		m, damaged := newMemory(t), 0
		migrate := func() {
			for _, journal := range journals {
				n, err := editsOf(strings.NewReader(journal), func(e edit) error { m.write(e); return nil })
				m.must(err)
				damaged += n
				m.collect()
			}
		}
		migrate()
		m.present = m.present.RewoundTo(fsm.Savepoint{}, []string{"bolt"}) // one from before the migration
		m.write(edit{Resent: []string{"resent"}})
		m.collect()
		migrate()
		if got := m.stored(); !slices.Equal(got, []string{"both", "second"}) || damaged != 2 {
			t.Errorf("%v are stored, and %d lines were damaged", got, damaged)
		}
	}
}
