package replicas

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/exec/rejects"
)

func openJournal(path string) (*journal, error) {
	j := newJournal(path)
	if err := j.refresh(); err != nil {
		return nil, err
	}
	return j, j.create()
}

func add(t *testing.T, path string, limit int64, ids ...string) error {
	t.Helper()
	j, err := openJournal(path)
	if err != nil {
		return err
	}
	var tuples []rejects.Record
	for _, id := range ids {
		tuples = append(tuples, rejects.Record{ID: id, Cause: "two\nlines", Tuple: []byte("{\n}")})
	}
	return j.add(tuples, limit)
}

func expect(t *testing.T, path, ids string, damaged int) {
	t.Helper()
	c := newJournal(path)
	err := c.refresh()
	got := ""
	for _, tuple := range c.inOrder() {
		got += tuple.ID
	}
	if err != nil || got != ids || c.damaged != damaged {
		t.Fatalf("read %q with %d damaged, %v; want %q with %d", got, c.damaged, err, ids, damaged)
	}
}

func TestJournal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(add(t, path, MaxStoreSize, "a", "b"))
	whole, err := os.ReadFile(path)
	check(err)

	lastLine := bytes.LastIndexByte(whole[:len(whole)-1], '\n') + 1
	for cut := lastLine; cut < len(whole); cut += 7 {
		check(os.WriteFile(path, whole[:cut], 0o600))
		expect(t, path, "a", 0)
		check(add(t, path, MaxStoreSize, "a", "c"))
		expect(t, path, "ac", 0)
	}

	check(os.WriteFile(path, append(bytes.Replace(whole, []byte(`"a"`), []byte(`"x"`), 1), '\n'), 0o600))
	expect(t, path, "b", 2)

	if err := add(t, path, int64(len(whole)+10), "d"); err == nil || !strings.Contains(err.Error(), "at its limit") {
		t.Errorf("past the limit: %v", err)
	}
	check(add(t, path, 0, "b")) // a retry needs no room

	for _, spoilt := range []struct {
		content []byte
		ids     string
		damaged int
	}{{append([]byte("x"), whole...), "abc", 1}, {whole[:5], "c", 0}} {
		check(os.WriteFile(path, spoilt.content, 0o600))
		check(add(t, path, MaxStoreSize, "c"))
		expect(t, path, spoilt.ids, spoilt.damaged)
	}

	check(os.WriteFile(path, []byte("gale rejected tuples, format 2\n"), 0o600))
	if err := add(t, path, MaxStoreSize, "a"); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestCompactionKeepsMarksUntilToldToForget(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	err := add(t, path, MaxStoreSize, "a", "b", "c")
	j, opening := openJournal(path)
	if err = errors.Join(err, opening, j.remove([]string{"a", "b"})); err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		forget bool
		marks  string
	}{{false, "ab"}, {true, "b"}} {
		err := j.compact([]string{"a"}, step.forget)
		expect(t, path, "bc", 0)
		c, _ := scan(path)
		if marks := slices.Sorted(maps.Keys(c.marks)); err != nil || strings.Join(marks, "") != step.marks {
			t.Errorf("with %+v the marks are %v, %v", step, marks, err)
		}
	}
}
