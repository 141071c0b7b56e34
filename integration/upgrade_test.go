package integration

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestARollingUpgradeChangesNoResult(t *testing.T) {
	t.Parallel()
	e := startExact(t)
	newer := filepath.Join(t.TempDir(), "gale")
	shell(t, ".", []string{"to=" + newer, "from=" + galeBinary(t)}, `cp "$from" "$to" && echo newer >>"$to"`)
	// First the workers are adopted, as under systemd. Then they go with their daemon, as in a container.
	for range 2 {
		for _, n := range e.nodes {
			check(t, n.signal(syscall.SIGTERM))
			n.binary = newer
			n.start(nil, "--stop-workers")
			e.awaitWhole()
			e.awaitCommits()
		}
	}
	e.expectUndisturbed()
}

var saveFolder = flag.String("save-folder", "", "add the data folder that this version makes to testdata/folders, under this name")

const storedCounts = `name: counts
config: {password: "${ENV-PASSWORD}"}
spouts:
  - {id: lines, type: file, with: {paths: [in.txt]}}
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [word, at]}}
  - {id: count, type: count, with: {by: [word]}, parallelism: 2}
  - {id: hours, type: window, with: {size: 1h, time: at, lag: 0s, fields: {n: count()}}}
  - {id: out, type: file, with: {path: out.jsonl}}
streams: [{from: lines, to: parse}, {from: parse, to: count}, {from: parse, to: hours}, {from: hours, to: out}]
`

// TestEveryStoredDataFolderOpens has a folder for each stored format. Add one when a format changes, and never replace one that was released.
func TestEveryStoredDataFolderOpens(t *testing.T) {
	t.Parallel()
	if *saveFolder != "" {
		saveDataFolder(t, "testdata/folders/"+*saveFolder+".tar.gz")
	}
	archives, _ := filepath.Glob("testdata/folders/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there is no stored folder")
	}
	for _, archive := range archives {
		n := newNode(t)
		shell(t, ".", []string{"from=" + archive, "to=" + n.dir}, `mkdir -m 700 "$to" && tar -xf "$from" -C "$to" --no-same-owner`)
		n.start(nil)
		n.awaitReady()
		submitStoredCounts(n, "killed")
		for _, name := range []string{"running", "killed"} {
			work := filepath.Join(n.dir, "work", name)
			appendTo(t, filepath.Join(work, "in.txt"), `{"word":"rain","at":3700}`+"\n"+`{"word":"wind","at":7200}`+"\n")
			awaitFile(t, filepath.Join(work, "out.jsonl"),
				`{"start":"1970-01-01T00:00:00Z","end":"1970-01-01T01:00:00Z","n":2}`+"\n"+`{"start":"1970-01-01T01:00:00Z","end":"1970-01-01T02:00:00Z","n":2}`+"\n")
			n.gale("get", name, "count", "wind").ok("3\n")
			n.gale("get", name, "count", "rain").ok("2\n")
			n.gale("rejected", name).ok("torn")
		}
	}
}

func submitStoredCounts(n *node, name string) {
	file := writeFile(n.t, filepath.Join(n.t.TempDir(), "counts.yaml"), storedCounts)
	runGale(n.t, []string{"PASSWORD=secret", "GALE_DATA_DIR=" + n.dir}, "submit", file, "--name", name).ok()
}

func awaitFile(t *testing.T, path, want string) {
	t.Helper()
	eventually(t, func() error {
		if got, _ := os.ReadFile(path); string(got) != want {
			return fmt.Errorf("%s holds:\n%s", path, got)
		}
		return nil
	})
}

// saveDataFolder leaves a topology running and another killed, each with a position, state, an open window and a rejected tuple.
func saveDataFolder(t *testing.T, archive string) {
	n := loneNode(t)
	for _, name := range []string{"running", "killed"} {
		work := filepath.Join(n.dir, "work", name)
		writeFile(t, filepath.Join(work, "in.txt"), `{"word":"wind","at":1}
{"word":"torn
{"word":"rain","at":2}
{"word":"wind","at":3601}
`)
		submitStoredCounts(n, name)
		awaitFile(t, filepath.Join(work, "out.jsonl"), `{"start":"1970-01-01T00:00:00Z","end":"1970-01-01T01:00:00Z","n":2}`+"\n")
	}
	n.gale("kill", "killed").ok()
	n.crash()
	shell(t, ".", []string{"to=" + archive, "from=" + n.dir}, `set -C; mkdir -p "$(dirname "$to")"
tar -C "$from" --exclude ./logs --owner 0 --group 0 --numeric-owner -cz . >"$to"`)
}

var upgradeFrom = flag.String("upgrade-from", "", "a folder with a release's gale and its test topologies, as scripts/upgrade makes it")

func TestAnUpgradeFromARelease(t *testing.T) {
	if *upgradeFrom == "" {
		t.Skip("scripts/upgrade runs it")
	}
	c, dir, nodes := newCounter(t), t.TempDir(), []*node{newNode(t), newNode(t), newNode(t)}
	for _, n := range nodes {
		n.binary = filepath.Join(*upgradeFrom, "gale")
	}
	e := &exact{startTogether(t, nodes), filepath.Join(dir, "sums.jsonl")}
	released := func(command string) {
		shell(t, dir, []string{inPath(*upgradeFrom), "GALE_DATA_DIR=" + nodes[0].dir, "from=" + *upgradeFrom, "counter=" + c.file, "sums=" + e.file}, command)
	}
	released(`gale submit "$counter" && gale submit "$from/topologies" --name exact -- exact "$sums"`)
	appendTo(t, c.input, "bad before\n")
	awaitProgress := func() {
		t.Helper()
		for _, output := range []string{c.output, e.file} {
			before, _ := os.ReadFile(output)
			eventually(t, func() error {
				if now, _ := os.ReadFile(output); len(now) < len(before)+2000 {
					return fmt.Errorf("%s has stopped growing: %s%s", output, nodes[0].gale("status", "counter").stdout, nodes[0].gale("status", "exact").stdout)
				}
				return nil
			})
		}
	}
	c.whileFed(func() {
		awaitProgress()
		for _, n := range nodes {
			check(t, n.signal(syscall.SIGTERM))
			n.binary = ""
			n.start(nil)
			n.awaitReady()
			awaitProgress()
		}
		nodes[0].gale("rebalance", "counter").ok()
		e.program("exact", "swap", "exact", testTopologies(t)).ok()
		awaitProgress()
	})
	appendTo(t, c.input, "bad after\n")
	c.awaitCounted(nodes[1], "counter", c.fed)
	c.awaitOutput(func(int) int { return 1 })
	awaitRejected(nodes[2], "counter", 2)
	e.expectUndisturbed()
}
