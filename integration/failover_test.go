package integration

import (
	"flag"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

// These take a quiet machine, or a long time. scripts/failover runs them.
var (
	failoverLimit = flag.Duration("failover", 0, "measure how long output pauses when a node is lost, and allow this much")
	soakTime      = flag.Duration("soak", 0, "run a cluster for this long, and allow no death or election")
)

// bothFlowing starts a topology under the acker and one in transactions, each with a worker on every node.
func bothFlowing(c *cluster) map[string]output {
	outputs := map[string]output{}
	for _, name := range []string{"numbers", "committed"} {
		out, submitted := submitTest(c.nodes[0], name)
		submitted.ok("3 workers")
		out.awaitFlow()
		outputs[name] = out
	}
	return outputs
}

// firstMissing is how far the output is whole, so a part of it that goes on hides no pause of the rest.
func (o output) firstMissing() (n int) {
	for seen, _ := o.numbers(); seen[n] > 0; {
		n++
	}
	return n
}

// longestPause watches the output until it has flowed for a second since a condition first held.
func (o output) longestPause(over func() bool) (longest time.Duration) {
	began, whole := time.Now(), o.firstMissing()
	var since time.Time
	for grew := began; since.IsZero() || grew.Sub(since) < time.Second; time.Sleep(20 * time.Millisecond) {
		now := o.firstMissing()
		if longest = max(longest, time.Since(grew)); time.Since(began) > patience {
			break
		}
		if now > whole {
			whole, grew = now, time.Now()
			if since.IsZero() && over() {
				since = grew
			}
		}
	}
	return longest
}

func TestHowLongOutputPausesWhenANodeIsLost(t *testing.T) {
	if *failoverLimit == 0 {
		t.Skip("scripts/failover runs it")
	}
	for _, loss := range []string{"follower killed", "leader killed", "follower cut off", "leader cut off"} {
		t.Run(loss, func(t *testing.T) {
			c, wires := startOnNetwork(t, 3)
			outputs := bothFlowing(c)
			victim, others := c.leader()
			if strings.HasPrefix(loss, "follower") {
				victim, others[0] = others[0], victim
			}
			lost := time.Now()
			var watches sync.WaitGroup
			for name, out := range outputs {
				watches.Go(func() {
					pause := out.longestPause(func() bool { return time.Since(lost) > *failoverLimit })
					if t.Logf("%s, %s: %.2f s", loss, name, pause.Seconds()); pause > *failoverLimit {
						t.Errorf("that is more than %s", *failoverLimit)
					}
				})
			}
			if strings.HasSuffix(loss, "killed") {
				victim.crash()
			} else {
				wires.cut(victim)
			}
			watches.Wait()
			for name, out := range outputs {
				others[0].awaitStatus(name, notOn(victim))
				out.awaitFlow()
			}
		})
	}
}

func TestNoNodeIsTakenForDeadInASoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("scripts/failover runs it")
	}
	c := startCluster(t, 3)
	outputs := bothFlowing(c)
	logged := func(text string) (times int) {
		for _, n := range c.nodes {
			log, err := os.ReadFile(n.logFile())
			check(t, err)
			times += strings.Count(string(log), text)
		}
		return times
	}
	const death, election = "a node does not answer", "this node is now the leader"
	deaths, elections := logged(death), logged(election)
	time.Sleep(*soakTime)
	deaths, elections = logged(death)-deaths, logged(election)-elections
	if t.Logf("%d deaths and %d elections in %s", deaths, elections, *soakTime); deaths+elections > 0 {
		t.Fail()
	}
	for _, status := range decoded[[]api.Status](c.nodes[0].gale("list", "--json")) {
		if status.Generation != 1 {
			t.Errorf("tasks of %s moved", status.Name)
		}
		outputs[status.Name].awaitFlow()
	}
}
