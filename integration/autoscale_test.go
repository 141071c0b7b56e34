package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

// feedAt feeds as many lines a second as the number that it returns says, until stop is called.
func (c *counter) feedAt(first int64) (rate *atomic.Int64, stop func()) {
	var feeder sync.WaitGroup
	rate, done := new(atomic.Int64), make(chan struct{})
	rate.Store(first)
	feeder.Go(func() {
		for last, due := time.Now(), 0.0; ; {
			select {
			case <-done:
				return
			case now := <-time.After(20 * time.Millisecond):
				last, due = now, due+now.Sub(last).Seconds()*float64(rate.Load())
				c.feed(int(due))
				due -= float64(int(due))
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); feeder.Wait() })
	c.t.Cleanup(stop)
	return rate, stop
}

func TestAnAutomaticParallelismFollowsTenTimesTheLoadAndBack(t *testing.T) {
	t.Parallel()
	n, c := loneNode(t), newCounter(t)
	file := c.withScript("time.sleep(0.05); storm.emit([tup.values[1]])")
	text, err := os.ReadFile(file)
	check(t, err)
	writeFile(t, file, strings.Replace(string(text), "id: check,", "id: check, parallelism: auto,", 1))
	n.gale("apply", file).ok()
	awaitSize := func(least, most int) (changes int) {
		within(t, 2*patience, func() error {
			auto := n.status("counter").Autoscaling
			lag := decoded[api.Figures](n.gale("top", "counter", "--json")).Now.Lag
			if changes = len(auto.Changes); auto.Components[0].Parallelism < least || auto.Components[0].Parallelism > most || lag.Records > 200 {
				time.Sleep(time.Second)
				return fmt.Errorf("it is %+v, with lag %+v", auto, lag)
			}
			return nil
		})
		return changes
	}

	rate, stop := c.feedAt(8) // four tenths of an executor
	eventually(t, func() error {
		if acked := componentOf(n.status("counter"), "check").Acked; acked < 16 {
			return fmt.Errorf("only %d are acked", acked)
		}
		return nil
	})
	rate.Store(80)
	up := awaitSize(5, 12)
	n.gale("status", "counter").ok(`"check" has`, "the topology is behind")
	expectDecisionsInUI(n)
	n.gale("apply", file).ok("unchanged")
	rate.Store(8)
	all := awaitSize(1, 1)
	if stop(); up > 3 || all-up > 3 {
		t.Errorf("it took %d steps up and %d down: %+v", up, all-up, n.status("counter").Autoscaling)
	}
	c.awaitCounted(n, "counter", c.fed)
	c.awaitOutput(func(int) int { return 1 })
}

func expectDecisionsInUI(n *node) {
	b, first := newChromium(n.t), n.status("counter").Autoscaling.Changes[0]
	b.signIn(n.gale("ui").ok())
	b.press("a", "counter")
	b.sees(card("Automatic parallelism"), fmt.Sprintf("%d → %d", first.From, first.To), first.Reason[1:])
	b.sees(card("Changes"), "version 1", fmt.Sprintf("check from %d to %d executors", first.From, first.To))
	b.sees(card("Lag in records")+" .marked", "×")
	b.open("about:blank") // so that it stops asking
}
