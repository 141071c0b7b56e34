package integration

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestARestoreOnNewNodesCountsNoLineOfAFileTwice(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	lost, input := c.nodes[0], writeFile(t, filepath.Join(t.TempDir(), "in.txt"), "old\nold\n")
	const counts = `spouts: [{id: lines, type: file, with: {paths: [%q]}}]
bolts: [{id: count, type: count, with: {by: [line]}}]
streams: [{from: lines, to: count}]
`
	file := writeFile(t, filepath.Join(t.TempDir(), "counts.yaml"), fmt.Sprintf(counts, input))
	names := []string{"running", "killed"}
	for _, name := range names {
		lost.gale("submit", file, "--name", name).ok()
		awaitAcked(lost, name, "lines", 2)
	}
	other := writeFile(t, filepath.Join(t.TempDir(), "other.txt"), "old\nold\n")
	replaced := writeFile(t, filepath.Join(t.TempDir(), "counts.yaml"), fmt.Sprintf(counts, other))
	lost.gale("submit", replaced, "--name", "replaced").ok()
	awaitAcked(lost, "replaced", "lines", 2)
	lost.gale("kill", "replaced").ok("no tuple left in flight")
	lost.gale("rebalance", "running").ok("no tuple left in flight")
	lost.gale("kill", "killed").ok("no tuple left in flight")
	backup := filepath.Join(t.TempDir(), "backup")
	lost.gale("backup", backup).ok()
	lost.crash()

	appendTo(t, input, "new\n")
	heir := newNode(t)
	heir.start([]string{"GALE_TOKEN=" + c.token})
	heir.awaitReady()
	heir.gale("restore", backup).ok("running is active")
	heir.gale("submit", file, "--name", "killed").ok()
	for _, name := range names {
		awaitAcked(heir, name, "lines", 1)
		heir.gale("kill", name).ok("no tuple left in flight")
		heir.gale("get", name, "count", "new").ok("1\n")
		heir.gale("get", name, "count", "old").ok("2\n")
	}

	// Other text at the same path is read from its start.
	writeFile(t, other, "new\nnew\nnew\n")
	heir.gale("submit", replaced, "--name", "replaced").ok()
	awaitAcked(heir, "replaced", "lines", 3)
	heir.gale("kill", "replaced").ok("no tuple left in flight")
	heir.gale("get", "replaced", "count", "new").ok("3\n")
}
