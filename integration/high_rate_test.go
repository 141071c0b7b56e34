package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

func numberIn(t *testing.T, tuple []byte) int {
	var drop struct{ N int }
	check(t, json.Unmarshal(tuple, &drop))
	return drop.N
}

// followedNumbers gathers those that the sieve logs, and the nodes that they come from.
type followedNumbers struct {
	mu      sync.Mutex
	numbers map[int]bool
	nodes   map[string]bool
}

func (f *followedNumbers) take(line api.LogLine) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var n int
	if _, err := fmt.Sscanf(line.Text, `msg="saw \"number\" %d"`, &n); err != nil && line.Warning == "" {
		return fmt.Errorf("the line %+v came", line)
	} else if err == nil {
		f.numbers[n], f.nodes[line.Node] = true, true
	}
	return nil
}

func TestLookingIntoThreeNodesAtAHighRate(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	out, submitted := submitTest(c.nodes[0], "torrent", "--inactive", "-c", "topology.workers=3")
	submitted.ok()
	n, client := c.nodes[1], c.nodes[2].client(c.token)
	logged := &followedNumbers{numbers: map[int]bool{}, nodes: map[string]bool{}}
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() {
		if err := client.Logs(ctx, "torrent", api.LogOptions{Lines: 10_000, Follow: true, Match: `SAW "Number"`}, logged.take); ctx.Err() == nil {
			t.Errorf("following the logs ended with %v", err)
		}
	})
	n.gale("activate", "torrent").ok()

	expectRareTuples(t, client)
	for _, asked := range c.nodes { // two of them did not run the task
		stack := []string{"panic: assignment to entry in nil map", "main.(*sieve).clog", "main.(*sieve).Process", "torrent.go:"}
		awaitText(t, func() string { return asked.gale("top", "torrent", "sieve").ok() }, append(stack, `{"n":11,`)...)
		asked.gale("status", "torrent").ok(stack...)
		asked.gale("logs", "torrent", "--match", "SIEVE).clog").ok("ERROR", stack[1])
	}

	writeFile(t, filepath.Join(out.dir, "stop"), "")
	total := 0
	eventually(t, func() error {
		text, _ := os.ReadFile(filepath.Join(out.dir, "total"))
		_, err := fmt.Sscanln(string(text), &total)
		return err
	})
	t.Logf("%d tuples", total)
	for _, asked := range c.nodes {
		expectCounts(t, asked.client(c.token), total/100)
	}
	eventually(t, func() error {
		logged.mu.Lock()
		defer logged.mu.Unlock()
		if len(logged.numbers) != total/50 || len(logged.nodes) != 3 {
			return fmt.Errorf("%d of %d numbers were followed in the logs, from %v", len(logged.numbers), total/50, logged.nodes)
		}
		return nil
	})
	expectRejectedByCause(t, n, c.token, total/100)
}

// expectRareTuples finds one tuple in a thousand, by filters that a worker decides and by one that only a node can.
func expectRareTuples(t *testing.T, client *api.Client) {
	for _, where := range []string{`user="whale"`, `user == "whale" and n > 0 || n < 0`, `n % 20 == 0 && md5(user) == md5("whale")`} {
		watchUntil(t, client.Tap, "torrent", api.WatchOptions{Component: "sieve", Where: []string{where}}, nil, func(o api.Observation) bool {
			if o.Tapped != nil && numberIn(t, o.Tapped.Tuple)%997 != 0 {
				t.Errorf("%s let %s through", where, o.Tapped.Tuple)
			}
			return o.Tapped != nil
		})
	}
	nodes := map[string]bool{}
	watchUntil(t, client.Trace, "torrent", api.WatchOptions{Rate: 50, Where: []string{"user=whale && key>8"}}, nil, func(o api.Observation) bool {
		if o.Tree == nil || o.Tree.Outcome != tracing.HopAcked {
			return false
		} else if got := pathOf(o.Tree); got != "1 sieve acked, 2 count acked" || numberIn(t, o.Tree.Root.Tuple)%997 != 0 {
			t.Errorf("the tree of %s is %s", o.Tree.Root.Tuple, got)
		}
		nodes[o.Tree.Hops[1].Node] = true
		return len(nodes) == 3
	})
	watchUntil(t, client.Trace, "torrent", api.WatchOptions{Rate: 50, Where: []string{`key < 10 && md5(string(key)) == md5("7")`}}, nil, func(o api.Observation) bool {
		if o.Tree != nil && numberIn(t, o.Tree.Root.Tuple)%100 != 7 {
			t.Errorf("%s was traced", o.Tree.Root.Tuple)
		}
		return o.Tree != nil && pathOf(o.Tree) == "1 sieve rejected" && strings.HasSuffix(o.Tree.Hops[0].Cause, "is unlucky")
	})
	watchUntil(t, client.Tap, "torrent", api.WatchOptions{Component: "sieve", Where: []string{"int(user) > 3"}}, nil, func(o api.Observation) bool {
		return strings.Contains(o.Warning, "the filter fails on some tuples") && strings.Contains(o.Warning, "in `int(user) > 3`")
	})
}

func expectCounts(t *testing.T, client *api.Client, each int) {
	eventually(t, func() error {
		right := 0
		err := client.Scan(t.Context(), "torrent", "count", api.ScanOptions{}, func(k api.KeyState) error {
			if string(k.State["count"]) != fmt.Sprint(each) {
				return fmt.Errorf("the key %s has %s, want %d", k.Key, k.State["count"], each)
			}
			right++
			return nil
		})
		if err == nil && right != 98 {
			err = fmt.Errorf("there are %d keys", right)
		}
		return err
	})
}

func expectRejectedByCause(t *testing.T, n *node, token string, each int) {
	client := n.client(token)
	var groups []rejects.Group
	expectGroups := func() {
		t.Helper()
		eventually(t, func() error {
			groups = decoded[api.RejectedGroups](n.gale("rejected", "torrent", "--groups", "--json")).Groups
			slices.SortFunc(groups, func(a, b rejects.Group) int { return strings.Compare(a.Cause, b.Cause) })
			if len(groups) != 2 || fmt.Sprint(groups[0].Cause, groups[0].Count, groups[1].Cause, groups[1].Count) != fmt.Sprint("no customer …", each, "the number … is unlucky", each) {
				return fmt.Errorf("the groups are %+v, want %d in each", groups, each)
			}
			return nil
		})
	}
	expectGroups()

	seen, newest := map[int]bool{}, groups[1].Last.Format("2006-01-02T15:04:05.999999999Z")
	for skip := 0; skip < each; skip += 1000 {
		var page api.RejectedTuples
		check(t, json.Unmarshal([]byte(n.awaitPage(fmt.Sprintf("/api/v1/topologies/torrent/rejected?group=%s&until=%s&last=1000&skip=%d", groups[1].ID, newest, skip), token, "tuples")), &page))
		for _, record := range page.Tuples {
			seen[numberIn(t, record.Tuple)] = true
		}
	}
	for i := range each {
		if !seen[100*i+7] || len(seen) != each {
			t.Fatalf("the pages have %d of %d tuples, or lack %d", len(seen), each, 100*i+7)
		}
	}

	counted := func(f api.Figures) string {
		sieve := figuresOf(f, "sieve")
		return fmt.Sprint(sieve.Rejected, sieve.Inputs[0].Rejected, f.Rejected)
	}
	before := awaitFigures(t, client, "torrent", func(f api.Figures) error {
		if sieve := figuresOf(f, "sieve"); int(sieve.Acked+sieve.Rejected) < 100*each {
			return fmt.Errorf("the sieve has %+v", sieve.Measured)
		}
		return nil
	})
	resent := decoded[api.Resent](n.gale("rejected", "torrent", "--resend", "--group", groups[1].ID, "--search", "107", "--json"))
	if resent.Done != 0 || resent.Total == 0 || resent.RejectedAgain != resent.Total {
		t.Errorf("the resend gave %+v", resent)
	}
	after := awaitFigures(t, client, "torrent", func(f api.Figures) error {
		if more := figuresOf(f, "sieve").Executed - figuresOf(before, "sieve").Executed; int(more) < resent.Total {
			return fmt.Errorf("the sieve has had %d more", more)
		}
		return nil
	})
	if counted(after) != counted(before) {
		t.Errorf("the resend changed the counts of rejected tuples from %s to %s", counted(before), counted(after))
	}
	n.awaitPage("/metrics", token, fmt.Sprintf(`gale_rejected_total{component="sieve",kind="bolt",topology="torrent"} %d`+"\n", figuresOf(before, "sieve").Rejected))
	expectGroups()

	n.gale("kill", "torrent").ok()
	n.gale("rejected").ok("torrent", "killed")
	n.gale("rejected", "torrent", "--resend").fails("`gale submit` resumes it")
	n.gale("rejected", "torrent", "--search", `CUSTOMER "c108"`, "--discard").ok("Discarded 1 rejected tuple.")
	n.gale("rejected", "torrent", "--group", groups[1].ID, "--discard").ok("Discarded " + humanize.Comma(int64(each)))
	n.gale("rejected", "torrent", "--groups").ok("no customer …", humanize.Comma(int64(each-1))+" tuples set aside")
}
