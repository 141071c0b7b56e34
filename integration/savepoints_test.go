package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

// counter runs a topology that counts numbered lines by key and appends each to a file, which every node can reach.
type counter struct {
	t                   *testing.T
	file, input, output string
	fed                 int
}

const counterKeys = 97

func newCounter(t *testing.T) *counter {
	const topology = `name: counter
config: {topology.workers: 2}
spouts: [{id: lines, type: file, on: any, with: {paths: [%q]}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [n, key]}}
  - {id: count, type: count, parallelism: 2, with: {by: [key]}}
  - {id: log, type: file, on: any, with: {path: %q}}
streams: [{from: lines, to: parse}, {from: parse, to: count}, {from: parse, to: log}]
`
	dir := t.TempDir()
	c := &counter{t: t, input: writeFile(t, filepath.Join(dir, "in.json"), ""), output: filepath.Join(dir, "out.json")}
	c.file = writeFile(t, filepath.Join(t.TempDir(), "counter.yaml"), fmt.Sprintf(topology, c.input, c.output))
	return c
}

func (c *counter) feed(lines int) {
	var text strings.Builder
	for range lines {
		fmt.Fprintf(&text, "{\"n\":%d,\"key\":%d}\n", c.fed, c.fed%counterKeys)
		c.fed++
	}
	appendTo(c.t, c.input, text.String())
}

// whileFed feeds lines for as long as a call takes.
func (c *counter) whileFed(call func()) {
	var feeder sync.WaitGroup
	defer feeder.Wait()
	done := make(chan struct{})
	defer close(done)
	feeder.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(5 * time.Millisecond):
				c.feed(10)
			}
		}
	})
	call()
}

// counted returns how many lines a name's state has counted, and fails unless they are just the first so many.
func (c *counter) counted(n *node, name string) (lines int, _ error) {
	r := n.gale("get", name, "count", "--all")
	if r.err != nil {
		return 0, fmt.Errorf("%w: %s", r.err, r.stderr)
	}
	got, want := map[int]int{}, map[int]int{}
	for line := range strings.Lines(r.stdout) {
		var found struct {
			Key   struct{ Key int }
			State map[string]int
		}
		check(c.t, json.Unmarshal([]byte(line), &found))
		for _, count := range found.State {
			got[found.Key.Key], lines = count, lines+count
		}
	}
	for i := range lines {
		want[i%counterKeys]++
	}
	if !maps.Equal(got, want) {
		return lines, fmt.Errorf("the counts %v are not those of the first %d lines", got, lines)
	}
	return lines, nil
}

func (c *counter) awaitCounted(n *node, name string, want int) {
	c.t.Helper()
	eventually(c.t, func() error {
		if got, err := c.counted(n, name); err != nil || got != want {
			return fmt.Errorf("%d lines are counted, want %d: %w", got, want, err)
		}
		return nil
	})
}

// awaitOutput waits until the file has each line as often as times says.
func (c *counter) awaitOutput(times func(line int) int) {
	c.t.Helper()
	eventually(c.t, func() error {
		text, _ := os.ReadFile(c.output)
		got := map[int]int{}
		for line := range strings.Lines(string(text)) {
			var row struct{ N int }
			if err := json.Unmarshal([]byte(line), &row); err != nil {
				return err
			}
			got[row.N]++
		}
		for line := range c.fed {
			if got[line] != times(line) {
				return fmt.Errorf("line %d of %d is written %d times, want %d", line, c.fed, got[line], times(line))
			}
		}
		return nil
	})
}

func (n *node) awaitSavepoint(name, label string, test func(api.Savepoint) bool) {
	n.t.Helper()
	eventually(n.t, func() error {
		r := n.gale("history", name, "--json")
		if r.err != nil {
			return fmt.Errorf("%w: %s", r.err, r.stderr)
		}
		if all := decoded[api.Timeline](r).Savepoints; !slices.ContainsFunc(all, func(p api.Savepoint) bool { return strings.HasPrefix(p.Label, label) && test(p) }) {
			return fmt.Errorf("the savepoints are %+v", all)
		}
		return nil
	})
}

func TestARewindRepeatsJustWhatCameAfterItsSavepoint(t *testing.T) {
	t.Parallel()
	c, n := newCounter(t), startCluster(t, 1).nodes[0]
	n.gale("submit", c.file).ok()
	appendTo(t, c.input, "bad before\n")
	c.feed(500)
	c.awaitCounted(n, "counter", 500)
	c.whileFed(func() {
		eventually(t, func() error {
			if lines, _ := c.counted(n, "counter"); lines < 1000 {
				return fmt.Errorf("%d lines are counted", lines)
			}
			return nil
		})
		for range 5 { // each export is of one commit
			_, err := c.counted(n, "counter")
			check(t, err)
		}
		n.gale("savepoint", "counter", "busy").ok()
	})
	n.gale("savepoint", "counter", "busy").fails("already has a savepoint")
	afterwards := time.Now().Format(time.RFC3339Nano)
	appendTo(t, c.input, "bad after\n")
	c.feed(500)
	c.awaitCounted(n, "counter", c.fed)

	awaitRejected(n, "counter", 2)
	n.gale("rejected", "counter", "--resend").ok("2 were rejected again")

	refused := n.gale("rewind", "counter", "--to", "busy")
	refused.fails(`"log" would append a second time`, "--allow-duplicates")
	expectText(t, refused.stdout, "log only appends")
	expectText(t, refused.stdout, "stores again 1 rejected tuple")

	saved := 0
	for round, to := range []string{"busy", afterwards} {
		n.gale("deactivate", "counter").ok()
		n.gale("rewind", "counter", "--to", to, "--allow-duplicates").ok("is rewound to busy, and is inactive")
		lines, err := c.counted(n, "counter")
		if check(t, err); lines < 1000 || lines > c.fed-500 || round > 0 && lines != saved {
			t.Fatalf("the savepoint has %d lines of %d, and had %d", lines, c.fed, saved)
		}
		saved = lines
		if rejected := n.rejected("counter"); len(rejected) != 1 || !strings.Contains(string(rejected[0].Tuple), "bad before") {
			t.Fatalf("rejected are %+v", rejected)
		}
		n.gale("activate", "counter").ok()
		c.awaitCounted(n, "counter", c.fed)
		c.awaitOutput(func(line int) int {
			if line < saved {
				return 1
			}
			return 2 + round
		})
	}
	if rejected := n.rejected("counter"); len(rejected) != 2 {
		t.Errorf("rejected are %+v", rejected)
	}

	n.gale("swap", "counter", c.file, "-c", "topology.savepoint.interval.secs=1").ok("--to auto-swap-")
	n.awaitSavepoint("counter", "auto-periodic-", func(p api.Savepoint) bool { return p.Expires.After(p.Time) })
	n.gale("kill", "counter").ok()
	n.gale("rewind", "counter", "--to", "busy", "--allow-duplicates").ok("`gale submit` goes on from there")
	c.awaitCounted(n, "counter", saved)
	n.gale("savepoint", "counter", "busy", "--delete").ok()
	n.gale("rewind", "counter", "--to", "busy").fails(`has no savepoint "busy"`)
	n.gale("kill", "counter", "--purge").ok()
	eventually(t, func() error {
		if left, _ := os.ReadDir(filepath.Join(n.dir, "state", "savepoints")); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}

func TestASavepointOutlivesTheLossOfOneDiskAfterAnother(t *testing.T) {
	t.Parallel()
	c, nodes := newCounter(t), startCluster(t, 3)
	via := nodes.nodes[0]
	via.gale("submit", c.file).ok()
	c.feed(1000)
	c.awaitCounted(via, "counter", 1000)
	via.gale("savepoint", "counter", "first").ok()
	c.feed(1000)
	c.awaitCounted(via, "counter", 2000)

	// The first node ends with all of it, since the second is lost and the third then loses its files.
	nodes.nodes[1].crash()
	via.awaitNode(nodes.nodes[1].id, func(l api.Node) bool { return l.Status != api.Alive })
	via.awaitSavepoint("counter", "first", func(p api.Savepoint) bool { return p.Copies == 2 })
	third := nodes.nodes[2]
	third.crash()
	check(t, os.RemoveAll(filepath.Join(third.dir, "state", "savepoints")))
	third.start(nil)
	third.awaitReady()
	third.awaitNode(via.id, func(l api.Node) bool { return l.Status == api.Alive })
	via.gale("deactivate", "counter").ok()
	third.gale("rewind", "counter", "--to", "first", "--allow-duplicates", "-w", "1").ok()
	c.awaitCounted(via, "counter", 1000)

	via.gale("kill", "counter", "-w", "0").ok()
	via.awaitSavepoint("counter", "first", func(p api.Savepoint) bool { return p.Copies == 2 })
	for _, n := range []*node{via, third} {
		n.crash()
	}
	for _, n := range []*node{via, third} {
		check(t, os.RemoveAll(filepath.Join(n.dir, "state", "savepoints")))
		n.start(nil)
	}
	via.awaitSavepoint("counter", "first", func(p api.Savepoint) bool { return strings.Contains(p.Unusable, "is gone") })
	via.gale("history", "counter").ok("unusable: every copy")
	via.gale("rewind", "counter", "--to", "first", "--allow-duplicates").fails("cannot be used")
}

func TestARewindThatIsKilledLeavesTheOldStateOrTheSavepoints(t *testing.T) {
	t.Parallel()
	c, n := newCounter(t), startCluster(t, 1).nodes[0]
	n.gale("submit", c.file).ok()
	c.feed(1000)
	c.awaitCounted(n, "counter", 1000)
	n.gale("savepoint", "counter", "first").ok()
	client, err := api.NewClient(n.address, strings.TrimSpace(n.gale("token").ok()))
	check(t, err)
	moments := []func(api.Status) bool{
		func(api.Status) bool { return true },
		func(s api.Status) bool { return s.Next != nil },
		func(s api.Status) bool { return s.Next != nil && s.Next.Status == "standby" },
	}
	for _, moment := range moments {
		c.feed(100)
		n.gale("activate", "counter").ok()
		c.awaitCounted(n, "counter", c.fed)
		n.gale("deactivate", "counter").ok()
		ended := make(chan error, 1)
		go func() {
			_, err := client.Rewind(t.Context(), "counter", api.RewindOptions{To: "first", AllowDuplicates: true})
			ended <- err
		}()
		for len(ended) == 0 {
			if status, err := client.Status(t.Context(), "counter"); err == nil && moment(status) {
				break
			}
		}
		n.crash()
		t.Log("the rewind ended with", <-ended)
		n.start(nil)
		n.awaitReady()
		n.awaitStatus("counter", func(s api.Status) error {
			if s.Next != nil {
				return fmt.Errorf("the next version is %s", s.Next.Status)
			}
			return nil
		})
		if lines, err := c.counted(n, "counter"); err != nil || lines != 1000 && lines != c.fed {
			t.Fatalf("%d lines of %d are counted: %v", lines, c.fed, err)
		}
	}
	n.gale("activate", "counter").ok()
	c.feed(100)
	c.awaitCounted(n, "counter", c.fed)
}

func TestOneTopologyOfABackupIsRestored(t *testing.T) {
	t.Parallel()
	c, n := newCounter(t), startCluster(t, 1).nodes[0]
	c.feed(300)
	for _, name := range []string{"one", "two"} {
		n.gale("submit", c.file, "--name", name, "-c", "topology.workers=1").ok()
		c.awaitCounted(n, name, 300)
	}
	both, single := filepath.Join(t.TempDir(), "both"), filepath.Join(t.TempDir(), "single")
	n.gale("backup", both).ok()
	n.gale("backup", single, "--only", "two").ok()
	n.gale("backup", single, "--only", "three").fails(`no topology "three"`)
	c.feed(200)
	c.awaitCounted(n, "two", 500)

	n.gale("restore", both).fails(`"one" is in use`, `"two" is in use`, "--only")
	n.gale("restore", both, "--as", "copy").fails("choose with --only")
	n.gale("restore", single, "--only", "one").fails(`no topology "one"; it has ["two"]`)
	n.gale("kill", "one", "--purge").ok()
	n.gale("restore", both, "--only", "one", "--inactive").ok("one is inactive")
	n.gale("restore", single, "--as", "copy", "--inactive").ok("copy is inactive")
	for name, want := range map[string]int{"one": 300, "two": 500, "copy": 300} {
		c.awaitCounted(n, name, want)
	}
	n.gale("activate", "copy").ok()
	c.awaitCounted(n, "copy", 500)

	var keys []string
	for line := range strings.Lines(n.gale("get", "copy", "count", "--from", "8", "--to", "11").ok()) {
		var found api.KeyState
		check(t, json.Unmarshal([]byte(line), &found))
		keys = append(keys, string(found.Key))
	}
	if want := []string{`{"key":8}`, `{"key":9}`, `{"key":10}`, `{"key":11}`}; !slices.Equal(keys, want) {
		t.Errorf("the range has %v", keys)
	}
}

func TestFiveNodesSurviveTheLossOfTwoDisksAtOnce(t *testing.T) {
	t.Parallel()
	c, nodes := newCounter(t), startCluster(t, 5)
	via := nodes.nodes[0]
	via.gale("submit", c.file, "-c", "topology.workers=1").ok()
	appendTo(t, c.input, "bad\n")
	c.feed(1000)
	c.awaitCounted(via, "counter", 1000)
	via.gale("savepoint", "counter", "first").ok()
	c.feed(1000)
	c.awaitCounted(via, "counter", 2000)
	status := via.awaitStatus("counter", func(s api.Status) error {
		if s.Stored.Copies != 3 || len(s.Stored.Rejected) != 3 {
			return fmt.Errorf("it is stored as %+v", s.Stored)
		}
		return nil
	})
	via.awaitSavepoint("counter", "first", func(p api.Savepoint) bool { return p.Copies == 3 })
	via.gale("kill", "counter").ok()

	// The two that are lost both have the rejected tuple.
	lost := 0
	for _, n := range nodes.nodes {
		if slices.Contains(status.Stored.Rejected, n.id) && lost < 2 {
			lost++
			n.crash()
		} else {
			via = n
		}
	}
	c.awaitCounted(via, "counter", 2000)
	if rejected := via.rejected("counter"); lost != 2 || len(rejected) != 1 {
		t.Errorf("after the loss of %d nodes, rejected are %+v", lost, rejected)
	}
	via.awaitSavepoint("counter", "first", func(p api.Savepoint) bool { return p.Copies == 3 && len(dead(via)) == 2 })
	via.gale("rewind", "counter", "--to", "first", "--allow-duplicates").ok()
	c.awaitCounted(via, "counter", 1000)
}

func dead(via *node) []api.Node {
	return slices.DeleteFunc(via.nodes(), func(l api.Node) bool { return l.Status == api.Alive })
}

func TestAutomaticSavepointsMakeWayOnACrowdedDisk(t *testing.T) {
	t.Parallel()
	c, inside, n := newCounter(t), newNamespace(t, "--mount"), newNode(t)
	check(t, os.Mkdir(n.dir, 0o700))
	inside.run("mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", n.dir)
	n.inside = inside
	n.start(nil)
	n.awaitReady()
	c.feed(100)
	n.gale("submit", c.file, "-c", "topology.workers=1").ok()
	c.awaitCounted(n, "counter", 100)
	n.gale("savepoint", "counter", "mine").ok()
	n.gale("swap", "counter", c.file, "-c", "topology.workers=1").ok("auto-swap-")
	n.gale("history", "counter").ok("mine", "auto-swap-")

	inside.run("mount", "-o", "remount,size=200m", n.dir)
	eventually(t, func() error {
		folders, err := os.ReadDir(filepath.Join("/proc", inside.pid, "root", n.dir, "state", "savepoints"))
		if left := decoded[api.Timeline](n.gale("history", "counter", "--json")).Savepoints; len(left) != 1 || left[0].Label != "mine" || len(folders) != 1 {
			return fmt.Errorf("%+v are left, in %v: %w", left, folders, err)
		}
		return nil
	})
	c.feed(100)
	n.gale("rewind", "counter", "--to", "mine", "--allow-duplicates").fails("nothing was rewound", "less than 256 MiB free")
	c.awaitCounted(n, "counter", 200)
}
