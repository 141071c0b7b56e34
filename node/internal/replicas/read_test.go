package replicas

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/rejects"
)

const largeTuple = 256 << 10

// addLarge stores tuples on one node only, and returns their ids, oldest first.
func addLarge(t *testing.T, r *Rejected, count int) (ids []string) {
	t.Helper()
	for i := range count {
		id := fmt.Sprint("id", i)
		record := rejects.Record{ID: id, Time: time.Unix(int64(i), 0), Tuple: fmt.Appendf(nil, `"%s"`, strings.Repeat("x", largeTuple))}
		if err := r.addHere(addition{Store: "0", Tuples: []rejects.Record{record}}); err != nil {
			t.Fatal(err)
		}
		ids = append(ids, id)
	}
	return ids
}

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestOnlyTheTuplesThatAreAskedForAreRead(t *testing.T) {
	const count = 48
	a, b, check := pair(t)
	ids := addLarge(t, a, count)
	check(a.Repair(t.Context()))
	ctx := t.Context()
	var listed []rejects.Summary
	for _, step := range []struct {
		name string
		work func()
	}{
		{"a listing", func() { listed, _ = b.List(ctx, "0") }},
		{"a repair with nothing to copy", func() { check(a.repair(ctx, "0", []string{"b"})) }},
		{"reading one", func() {
			for _, err := range b.Read(ctx, "0", listed[:1]) {
				check(err)
			}
		}},
		{"discarding one", func() {
			check(b.Remove(ctx, "0", ids[7:8]))
			check(b.Compact(ctx, "0", []string{"a", "b"}))
		}},
		{"a listing after that", func() { listed, _ = b.List(ctx, "0") }},
	} {
		if got := allocatedBy(step.work); got > count*largeTuple/3 {
			t.Errorf("%s allocated %d bytes, with a store of %d", step.name, got, count*largeTuple)
		}
	}

	var read []string
	pages := 0
	for page, err := range b.Read(ctx, "0", listed) {
		check(err)
		pages++
		for _, record := range page {
			if len(record.Tuple) == largeTuple+2 {
				read = append(read, record.ID)
			}
		}
	}
	if want := slices.Delete(ids, 7, 8); !slices.Equal(read, want) || pages < 2 {
		t.Errorf("read %v in %d pages, want %v in several", read, pages, want)
	}
}

func TestALateCopyDoesNotBringBackARemovedTuple(t *testing.T) {
	a, _, check := pair(t)
	tuples := []rejects.Record{{ID: "x", Tuple: []byte("{}")}}
	check(a.Add(t.Context(), "0", tuples))
	check(a.Remove(t.Context(), "0", []string{"x"}))
	check(a.Compact(t.Context(), "0", []string{"a", "b"}))
	check(a.Add(t.Context(), "0", tuples))
	if listed, warnings := a.List(t.Context(), "0"); len(listed)+len(warnings) > 0 {
		t.Errorf("listed %v, with the warnings %q", listed, warnings)
	}
}

func TestACopyThatIsDamagedUnnoticedIsReadFromAnotherNode(t *testing.T) {
	a, b, check := pair(t)
	check(a.Add(t.Context(), "0", []rejects.Record{{ID: "x", Tuple: []byte(`"whole"`)}}))
	listed, _ := a.List(t.Context(), "0")
	for i, r := range []*Rejected{a, b} {
		path := filepath.Join(r.dir, "0")
		text, err := os.ReadFile(path)
		check(err)
		check(os.WriteFile(path, bytes.Replace(text, []byte("whole"), []byte("wrong"), 1), 0o600))
		r.mu.Lock()
		r.journals["0"].noteWritten()
		r.mu.Unlock()
		for page, err := range a.Read(t.Context(), "0", listed) {
			if last := i == 1; (err != nil) != last || len(page) != 1-i || !last && string(page[0].Tuple) != `"whole"` {
				t.Errorf("with %d damaged copies, read %v and %v", i+1, page, err)
			}
		}
		if _, warnings := a.List(t.Context(), "0"); len(warnings) != i+1 {
			t.Errorf("with %d damaged copies, the warnings are %q", i+1, warnings)
		}
	}
}
