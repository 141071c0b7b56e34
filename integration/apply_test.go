package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gale/gale/node/api"
)

func TestApplyChangesOnlyWhatDiffersAndRollbackUndoesIt(t *testing.T) {
	t.Parallel()
	n, c := loneNode(t), newCounter(t)
	checkout := c.edited
	expectHistory := func(name string, want ...string) api.Timeline {
		t.Helper()
		timeline := decoded[api.Timeline](n.gale("history", name, "--json"))
		var got []string
		for _, v := range timeline.Versions {
			got = append(got, fmt.Sprint(v.Version, " ", v.Outcome))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("the history is %q, want %q", got, want)
		}
		return timeline
	}

	c.feed(100)
	n.gale("apply", c.file).ok("submit version 1", `"count" is added`)
	c.awaitCounted(n, "counter", 100)
	n.gale("rebalance", "counter", "-e", "count=3").ok()
	n.gale("deactivate", "counter").ok()
	first, elsewhere := n.status("counter"), checkout()
	check(t, os.Chmod(elsewhere, 0o400))
	n.gale("apply", elsewhere).ok("unchanged", first.Hash[:12])

	second := []string{"apply", checkout("fields: [n, key]", "fields: [n, key, more]"), "-c", "password=hunter2"}
	plan := n.gale(append(second, "--dry-run")...).ok(`In "parse", option fields changes`, "password is added", `state of "count" is kept`, "3 by hand, which is kept")
	if strings.Contains(plan, "hunter2") || n.status("counter").Run != first.Run {
		t.Errorf("the dry run showed a secret, or something has replaced the run:\n%s", plan)
	}
	var both sync.WaitGroup
	results := make([]result, 2)
	for i := range results {
		both.Go(func() { results[i] = n.gale(append(slices.Clone(second), "--json")...) })
	}
	both.Wait()
	if a, b := decoded[api.Deployed](results[0]), decoded[api.Deployed](results[1]); a.Action == b.Action || a.Status.Run != b.Status.Run || a.Status.Status != "inactive" {
		t.Errorf("two applies at once gave %+v and %+v", a, b)
	}
	n.gale("activate", "counter").ok()
	n.gale("apply", checkout("by: [key]", "by: [n]")).fails("--drop-state")
	n.gale("apply", checkout(c.output, filepath.Join(c.input, "not-a-folder"))).fails("did not start")
	expectHistory("counter", "1 replaced", "2 running", "3 failed")

	n.gale("token", "--rotate").ok()
	n.gale("rollback", "counter", "--to", "9").fails("no version 9")
	n.gale("rollback", "counter").ok("the same as version 1")
	c.feed(100)
	c.awaitCounted(n, "counter", 200)
	c.awaitOutput(func(int) int { return 1 })
	if now := n.status("counter"); now.Version != 4 || now.Hash != first.Hash || componentOf(now, "count").Tasks != 3 {
		t.Errorf("after the rollback it is %+v", now)
	}
	n.gale("apply", c.file).ok("unchanged")
	saved := expectHistory("counter", "1 replaced", "2 replaced", "3 failed", "4 running").Savepoints
	if saved[0].Version != 1 || saved[len(saved)-1].Version != 2 {
		t.Errorf("the savepoints are %+v", saved)
	}

	file := filepath.Join(t.TempDir(), "backup")
	n.gale("backup", file).ok()
	n = loneNode(t, "GALE_TOKEN="+strings.TrimSpace(n.gale("token").ok()))
	n.gale("restore", file, "--as", "copy", "--inactive").ok()
	n.gale("kill", "copy").ok()
	n.gale("rollback", "copy", "--inactive").ok("the same as version 2")
	expectHistory("copy", "1 replaced", "2 replaced", "3 failed", "4 replaced", "5 running")
}
