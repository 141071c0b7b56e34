package integration

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

func near(what string, got, want, within float64) error {
	if math.Abs(got-want) > within {
		return fmt.Errorf("%s is %.3g, want %.3g within %.3g", what, got, want, within)
	}
	return nil
}

// The bolts sleep, and so take a known time however busy the machine is.
func TestFiguresAgreeWithKnownLoads(t *testing.T) {
	t.Parallel()
	n, c := loneNode(t), newCounter(t)
	client := n.client(strings.TrimSpace(n.gale("token").ok()))
	file := c.withScript("time.sleep(0.03); storm.emit(['whale' if tup.values[0] % 4 else tup.values[1]])")
	n.gale("submit", file).ok()
	_, paced := submitTest(n, "paced")
	paced.ok()
	_, stop := c.feedAt(20)

	awaitFigures(t, client, "counter", func(f api.Figures) error {
		script, count, parse := figuresOf(f, "check"), figuresOf(f, "count"), figuresOf(f, "parse")
		if len(count.HotKeys) == 0 || count.HotKeys[0].Key != `{"key":"whale"}` || f.Bottleneck != nil || f.Now.Lag.Unknown || script.Acked < 100 {
			return fmt.Errorf("the hot keys are %+v, the bottleneck %+v and the lag %+v", count.HotKeys, f.Bottleneck, f.Now.Lag)
		}
		return errors.Join(
			near("the built-in's rate", parse.Now.Executed, 20, 2), near("its capacity", parse.Now.Capacity, 0, 0.1),
			near("the script's rate", script.Now.Acked, 20, 2), near("its capacity", script.Now.Capacity, 0.65, 0.1),
			near("its time for a tuple", script.Now.Process.P50.Seconds(), 0.032, 0.006),
			near("the hot key's share", count.HotKeys[0].Share, 0.75, 0.1), near("the lag", float64(f.Now.Lag.Records), 0, 20))
	})
	awaitFigures(t, client, "paced", func(f api.Figures) error {
		bolt := figuresOf(f, "sleeper")
		if !f.Now.Lag.Unknown {
			return fmt.Errorf("a spout that cannot tell has the lag %+v", f.Now.Lag)
		}
		return errors.Join(near("the Go bolt's rate", bolt.Now.Executed, 20, 2), near("its capacity", bolt.Now.Capacity, 0.43, 0.08),
			near("its time for a tuple", bolt.Now.Latency.P50.Seconds(), 0.021, 0.004))
	})
	stop()

	// Whether it is unread, in flight or stored as a backlog, all that the script has not done is lag.
	c.feed(1200)
	awaitFigures(t, client, "counter", func(f api.Figures) error {
		left, lag := float64(int64(c.fed)-figuresOf(f, "check").Acked), figuresOf(f, "lines").Now.Lag
		if left > 1000 || f.Bottleneck == nil || f.Bottleneck.Component != "check" || *lag != *f.Now.Lag {
			return fmt.Errorf("with %.0f left, the bottleneck is %+v and the lags are %+v and %+v", left, f.Bottleneck, lag, f.Now.Lag)
		}
		return errors.Join(near("the lag", float64(lag.Records), left, 100), near("its time", lag.Time.Seconds(), left*0.031, left*0.01),
			near("the script's time for a tuple", figuresOf(f, "check").Now.Process.P50.Seconds(), 0.032, 0.006))
	})
}

func TestLagStandsThroughACrashLoop(t *testing.T) {
	t.Parallel()
	n, c := loneNode(t), newCounter(t)
	client := n.client(strings.TrimSpace(n.gale("token").ok()))
	c.feed(1800)
	file := c.withScript("os._exit(1)")
	text, err := os.ReadFile(file)
	check(t, err)
	writeFile(t, file, strings.Replace(string(text), "stateless: true", "state: {by: [key]}", 1))
	n.gale("submit", file).ok()
	stalled := func(f api.Figures) error {
		if !f.Now.Lag.Stalled || f.Now.Lag.Unknown {
			return fmt.Errorf("the lag is %+v", f.Now.Lag)
		}
		return near("the lag", float64(f.Now.Lag.Records), 1800, 100)
	}
	awaitFigures(t, client, "counter", stalled)
	for _, w := range n.status("counter").Workers {
		signalWorker(t, w.PID, syscall.SIGKILL)
	}
	for range 10 {
		check(t, stalled(decoded[api.Figures](n.gale("top", "counter", "--json"))))
		time.Sleep(300 * time.Millisecond) // to sample the restart
	}
}
