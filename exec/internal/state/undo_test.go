package state

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

func codingFor[T any]() Coding[T] {
	codec, _ := tuple.NewCodec[T]()
	return Coding[T]{Codec: codec, Refers: Refers(reflect.TypeFor[T]())}
}

// tables is one of each kind, with all that they have committed.
type tables struct {
	Scope
	values *Values[[]int]
	maps   *Maps[int, []int]
	lists  *Lists[int]
	timers *Timers
	stored map[string]string
}

func newTables() *tables {
	ts := &tables{stored: map[string]string{}, Scope: Scope{Step: new(uint64), Careful: true, EndGroup: tuple.KeyGroups, Budget: 1 << 30, Number: 1,
		Read: func([]control.Query) []control.Answer { return []control.Answer{} }}}
	ts.values = OpenValues(&ts.Scope, conf.Slot{ID: 1}, codingFor[[]int]())
	ts.maps = OpenMaps(&ts.Scope, conf.Slot{ID: 2}, codingFor[int](), codingFor[[]int]())
	ts.lists = OpenLists(&ts.Scope, conf.Slot{ID: 3}, codingFor[int]())
	ts.timers = OpenTimers(&ts.Scope, conf.Slot{ID: 4})
	return ts
}

func (ts *tables) change(kind, n int) {
	key := fmt.Sprint(n % 2)
	add := func(list *[]int) {
		if *list = append(*list, n); len(*list) > 1 {
			(*list)[0] += n
		}
	}
	[]func(){
		func() { add(ts.values.Edit(key)) },
		func() { ts.values.Delete(key) },
		func() { list, _ := ts.maps.Edit(key, n%3); add(list) },
		func() { ts.maps.Delete(key, n%3) },
		func() { ts.maps.Clear(key) },
		func() { ts.lists.Append(key, n) },
		func() { ts.lists.Drop(key, n%3) },
		func() { ts.timers.Set(key, int64(n%3)) },
		func() { ts.timers.Cancel(key, int64(n%3)) },
	}[kind]()
}

func (ts *tables) commit() (shown string) {
	var changes Changes
	_ = ts.Seal(&changes)
	for _, part := range changes.Parts() {
		for _, entries := range part {
			for key, value := range entries.All() {
				if ts.stored[string(key)] = string(value); len(value) == 0 {
					delete(ts.stored, string(key))
				}
			}
		}
	}
	for _, key := range []string{"0", "1"} {
		value, _ := ts.values.Get(key)
		shown += fmt.Sprintln(value, maps.Collect(ts.maps.All(key)), slices.Collect(ts.lists.All(key)))
	}
	return fmt.Sprintf("%s%q", shown, ts.stored)
}

func TestAStepThatIsUndoneMightNeverHaveBeen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got, want := newTables(), newTables()
		for range 30 {
			*got.Step++
			undone := rapid.Bool().Draw(t, "undone")
			for range rapid.IntRange(0, 5).Draw(t, "changes") {
				kind, n := rapid.IntRange(0, 8).Draw(t, "kind"), rapid.IntRange(1, 9).Draw(t, "n")
				if got.change(kind, n); !undone {
					want.change(kind, n)
				}
			}
			if undone && !got.Undo() {
				t.Fatal("it could not be undone")
			}
			if !rapid.Bool().Draw(t, "commit") {
				continue
			}
			if got, want := got.commit(), want.commit(); got != want {
				t.Fatalf("got\n%s\nwant\n%s", got, want)
			}
		}
	})
}
