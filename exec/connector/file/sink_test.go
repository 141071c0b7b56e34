package file

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

type note struct {
	N    int
	Text string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got := contentOf(t, path); got != want {
		t.Errorf("%s holds %q, want %q", path, got, want)
	}
}

// feed returns a topology in a folder of its own, with notes as its input.
func feed(t *testing.T, notes ...note) (*topology.Topology, *topologytest.Feeder[note], topology.Input[topology.Tuple]) {
	t.Chdir(t.TempDir())
	topo := topology.New("test")
	feeder := topologytest.AddFeeder(topo, "notes", notes...)
	return topo, feeder, topology.StreamOf(feeder.Component, conf.DefaultStream).Shuffle()
}

func TestTasksShareAFileAndSpoilNoLine(t *testing.T) {
	var notes []note
	for n := range 3000 {
		notes = append(notes, note{n, strings.Repeat("\"é\n", 200)})
	}
	topo, _, input := feed(t, notes...)
	AddSink(topo, "sink", 3, "new/folder/out.jsonl", input)
	topologytest.Run(t, topo, func(_ *testing.T, c *topologytest.Cluster) { c.Wait() })
	var got []note
	for line := range strings.Lines(contentOf(t, "new/folder/out.jsonl")) {
		var n note
		must(t, json.Unmarshal([]byte(line), &n))
		got = append(got, n)
	}
	if slices.SortFunc(got, func(a, b note) int { return a.N - b.N }); !slices.Equal(got, notes) {
		t.Errorf("the file's %d lines are not the %d tuples", len(got), len(notes))
	}
}

func TestASinkAppendsAfterHalfALineAndFollowsRotation(t *testing.T) {
	topo, feeder, input := feed(t, note{1, "a"})
	must(t, os.WriteFile("out", []byte(`{"n":0,"te`), 0o600))
	AddSink(topo, "sink", 1, "out", input)
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		must(t, os.Rename("out", "out.1"))
		feeder.Feed(note{2, "b"})
		c.Wait()
	})
	wantContent(t, "out.1", `{"n":0,"te`+"\n"+`{"n":1,"text":"a"}`+"\n")
	wantContent(t, "out", `{"n":2,"text":"b"}`+"\n")
}

func TestASinkThatCannotWriteWaitsAndLosesNothing(t *testing.T) {
	topo, feeder, input := feed(t)
	AddSink(topo, "sink", 1, "out", input)
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		must(t, errors.Join(os.Remove("out"), os.Mkdir("out", 0o700)))
		feeder.Feed(note{1, "a"})
		c.Advance(2 * time.Minute) // past the message time-out
		if task := c.Tasks("sink")[0]; task.State != stats.TaskWaiting || len(feeder.Acked())+len(feeder.Failed()) > 0 {
			t.Errorf("the sink is %s, with %v acked and %v failed", task.State, feeder.Acked(), feeder.Failed())
		}
		must(t, os.Remove("out"))
		c.Wait()
	})
	wantContent(t, "out", `{"n":1,"text":"a"}`+"\n")
}

func TestPrintSendsATerminalNoControlCharacter(t *testing.T) {
	topo, _, input := feed(t, note{1, "\x1b[2J \u009b2J \x7f é\n"}, note{2, "caf\xe9"})
	AddPrint(topo, "print", 1, input)
	printed, err := os.Create("printed")
	must(t, err)
	defer printed.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = printed
	topologytest.Run(t, topo, func(_ *testing.T, c *topologytest.Cluster) { c.Wait() })
	wantContent(t, "printed", `{"n":1,"text":"\u001b[2J \u009b2J \u007f é\n"}`+"\n"+`{"n":2,"text":"caf`+"\uFFFD\"}\n")
}
