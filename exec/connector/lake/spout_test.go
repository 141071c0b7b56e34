package lake

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// objects is a store in memory, for reading. An object whose text is "denied" cannot be read.
type objects struct {
	disk
	mu    sync.Mutex
	texts map[string]string
}

func (o *objects) put(path, text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.texts[path] = text; text == "" {
		delete(o.texts, path)
	}
}

func (o *objects) List(_ context.Context, _ string, each func(File) error) error {
	o.mu.Lock()
	texts := maps.Clone(o.texts)
	o.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		if err := each(File{Path: path, ID: path, Version: texts[path], Size: int64(len(texts[path]))}); err != nil {
			return err
		}
	}
	return nil
}

type textReader struct{ *strings.Reader }

func (textReader) Close() error { return nil }

func (o *objects) Open(_ context.Context, f File) (Reader, error) {
	if f.Version == "denied" {
		return nil, fs.ErrPermission
	}
	return textReader{strings.NewReader(f.Version)}, nil
}

// follow runs a topology from a store to a file, and gives the test a check of the lines that have come since the last.
func follow(t *testing.T, store *objects, guarantee string, fromEnd bool, test func(c *tt.Cluster, expect func(lines ...string))) {
	topo, out := topology.New("test").Set("topology.guarantee", guarantee), t.TempDir()+"/out"
	source, err := AddTextSpout(topo, "source", 2, store, file.SpoutOptions{Paths: []string{"*"}, Follow: new(true), FromEnd: fromEnd}, false)
	if err != nil {
		t.Fatal(err)
	}
	file.AddSink(topo, "sink", 1, out, source.Shuffle())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		seen := 0
		test(c, func(want ...string) {
			t.Helper()
			c.Advance(10 * time.Second)
			text, _ := os.ReadFile(out) // it is made at the start
			var got []string
			for line := range strings.Lines(string(text[seen:])) {
				got = append(got, strings.Split(line, `"`)[3])
			}
			if seen = len(text); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("%d lines came: %.20q; want %d: %.20q", len(got), got[:min(len(got), 9)], len(want), want[:min(len(want), 9)])
			}
		})
	})
}

func TestObjectsThatComeChangeAndGo(t *testing.T) {
	for _, guarantee := range []string{"exactly-once", "at-least-once"} {
		store := &objects{texts: map[string]string{"old": "0\n"}}
		follow(t, store, guarantee, true, func(c *tt.Cluster, expect func(...string)) {
			expect()
			store.put("m", "1\n2\r")
			store.put("a-denied", "denied")
			expect("1", "2")
			c.KillWorker(c.Workers()[0].ID)
			store.put("a", "3")
			store.put("m", "1\n2\r\n4\n")
			expect("3", "4")
			c.Rebalance(map[string]int{"source": 1})
			store.put("m", "1\n9\r\n4\n5\n")
			store.put("a-denied", "6")
			expect("1", "9", "4", "5", "6")
			store.put("zip", "PK\x03\x04")
			store.put("a", "")
			expect()
			store.put("a", "3")
			c.KillWorker(c.Workers()[0].ID)
			expect()
			if rejected := c.Rejected(); len(rejected) != 1 || !strings.Contains(rejected[0].Cause, "zip cannot be read beyond offset 0") {
				t.Errorf("it rejected %+v", rejected)
			}
		})
	}
}

func TestVeryManyObjectsNeedFewPositions(t *testing.T) {
	store, want := &objects{texts: map[string]string{}}, []string{}
	for n := range 8000 {
		store.put(fmt.Sprintf("%0200d", n), fmt.Sprint(n))
		want = append(want, fmt.Sprint(n))
	}
	follow(t, store, "exactly-once", false, func(c *tt.Cluster, expect func(...string)) {
		c.Advance(300 * time.Millisecond)
		c.RollBack()
		expect(want...)
		size := 0
		for _, position := range c.Positions("source") {
			size += len(position)
		}
		if count := len(c.Positions("source")); count > 1<<groupBits+2 || size > 26*len(want) || len(c.RollBacks()) > 1 {
			t.Errorf("%d positions have %d bytes, after the rollbacks %q", count, size, c.RollBacks())
		}
	})
}

func TestPositionsOfFilesThatAreGoneAreForgottenOrReported(t *testing.T) {
	f := &follower{read: positions{}}
	f.read.set(1, position{version: 1})
	f.read.set(2, position{version: 1, unfinished: "half", Place: Place{Offset: 7}})
	if f.noteGone(nil); len(f.steps) != 1 || f.steps[0].flaw.Error() != "half was removed before it had been read beyond offset 7" {
		t.Fatalf("%+v", f.steps)
	}
	f.goneAt[1] = time.Now().Add(-forgetAfter)
	if f.noteGone(nil); len(f.steps) != 2 || f.steps[1].kind != forgetStep || len(f.read[0]) != 1 {
		t.Fatalf("%+v", f.steps)
	}
}
