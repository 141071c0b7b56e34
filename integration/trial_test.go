package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// edited returns a copy of the counter's topology file with some changes.
func (c *counter) edited(edits ...string) string {
	text, err := os.ReadFile(c.file)
	check(c.t, err)
	return writeFile(c.t, filepath.Join(c.t.TempDir(), "counter.yaml"), strings.NewReplacer(edits...).Replace(string(text)))
}

// withScript puts a Python bolt, whose process method has that body, before the counter's count.
func (c *counter) withScript(body string) string {
	file := c.edited("bolts:\n", "bolts:\n  - {id: check, command: [python3, check.py], outputs: [key], stateless: true}\n",
		"{from: parse, to: count}", "{from: parse, to: check}, {from: check, to: count}")
	writeFile(c.t, filepath.Join(filepath.Dir(file), "check.py"),
		"import os, signal, storm, time\nclass Check(storm.BasicBolt):\n    def process(self, tup):\n        "+body+"\nCheck().run()\n")
	return file
}

func TestABadVersionNeverTakesOver(t *testing.T) {
	t.Parallel()
	n, c := loneNode(t), newCounter(t)
	n.gale("apply", c.file).ok()
	c.whileFed(func() {
		n.gale("apply", c.withScript("raise KeyError('user_id')")).fails("failed its trial", `"check"`, "user_id", "Version 1 runs again", "Nothing of the new one was committed")
		n.gale("swap", "counter", c.withScript("os._exit(1)")).fails("failed its trial", `"check"`)
		// This one rejects every line, and would drop all that there is.
		ruinous := c.edited("format: json", "format: regex, pattern: '^(?P<n>x)(?P<key>y)$'", ", fields: [n, key]", "", "by: [key]", "by: [n]", "lines", "renamed")
		n.gale("apply", ruinous, "--drop-state", "--drop-positions").fails("failed its trial", `"parse" got no tuple through (rejected`)
		n.gale("apply", c.withScript("storm.emit([tup.values[1]])")).ok("passed its trial")
	})
	c.awaitCounted(n, "counter", c.fed)
	c.awaitOutput(func(int) int { return 1 })
	if status := n.status("counter"); status.Version != 5 || status.Stored == nil || len(status.Stored.Rejected) > 0 {
		t.Errorf("it ended as %+v", status)
	}
	n.gale("history", "counter").ok(`failed: "check"`)
	n.gale("rollback", "counter").ok("the same as version 1", "There was no trial")

	c.whileFed(func() {
		n.gale("apply", c.withScript("raise KeyError('one')"), "--no-trial").ok()
		n.awaitStatus("counter", func(s api.Status) error {
			if componentOf(s, "check").Failed == 0 {
				return errors.New("nothing has failed yet")
			}
			return nil
		})
		n.gale("apply", c.withScript("raise KeyError('two')"), "-w", "1").ok("but so was the old version")
	})
}

func TestAWrongPasswordFailsItsTrial(t *testing.T) {
	t.Parallel()
	s, n, c := startPostgres(t).withoutTLS("-c", "ssl=off"), loneNode(t), newCounter(t)
	storing := func(password, more string) string {
		return c.edited("bolts:\n", fmt.Sprintf("bolts:\n  - {id: store, type: sql, with: {url: '%s', table: numbers%s}}\n", strings.Replace(s.url, sqlPassword, password, 1), more),
			"streams: [", "streams: [{from: parse, to: store}, ")
	}
	n.gale("apply", storing(sqlPassword, "")).ok()
	n.gale("apply", storing("other-word", "")).fails("failed its trial", `"store" cannot use its server`, "password authentication failed", "Version 1 runs again")
	c.feed(10)
	s.await(t, "SELECT count(*) FROM numbers", "10")

	s.stop()
	c.whileFed(func() {
		n.awaitStatus("counter", func(status api.Status) error {
			if state := componentOf(status, "store").TaskReports[0].State; state != stats.TaskWaiting {
				return fmt.Errorf("the sink is %s", state)
			}
			return nil
		})
		n.gale("apply", storing(sqlPassword, ", append: true"), "-w", "1").ok("but so was the old version: store")
	})
}

func TestUnderTheAckerAFailedTrialSaysWhatReturns(t *testing.T) {
	t.Parallel()
	n := loneNode(t)
	out, submitted := submitTest(n, "numbers")
	submitted.ok()
	out.awaitFlow()
	out.swap(n, "numbers", "dying").fails("failed its trial", "crashed", "it cannot go on", "only the tuples that were not acked come again")
	out.awaitFlow()
}

func TestLosingTheLeaderDuringATrialLeavesTheOldVersionRunning(t *testing.T) {
	t.Parallel()
	cluster, c := startCluster(t, 3), newCounter(t)
	leader, others := cluster.leader()
	n := others[0]
	n.gale("apply", c.file).ok()
	c.whileFed(func() {
		var applying sync.WaitGroup
		applying.Go(func() { n.gale("apply", c.withScript("raise KeyError('user_id')")).fails("failed its trial") })
		n.awaitStatus("counter", func(s api.Status) error {
			if !s.OnTrial {
				return fmt.Errorf("version %d is not on trial", s.Version)
			}
			return nil
		})
		leader.crash()
		applying.Wait()
	})
	c.awaitCounted(n, "counter", c.fed)
	c.awaitOutput(func(int) int { return 1 })
}
