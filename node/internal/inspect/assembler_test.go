package inspect

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

// eventsOfTasks has spout 1 send to 2, which sends twice to 3 and once to 4. Task 4 sends back to 2, which fails that.
func eventsOfTasks() [][]tracing.Event {
	sent := func(from int, to ...int) tracing.Event {
		return tracing.Event{Sent: &tracing.Sent{Tree: 7, From: from, To: to}}
	}
	hop := func(id uint64, from, task int, outcome string) tracing.Event {
		return tracing.Event{Hop: &tracing.Hop{Tree: 7, ID: id, From: from, Task: task, Outcome: outcome}}
	}
	return [][]tracing.Event{
		{{Sent: &tracing.Sent{Tree: 7, From: 1, Root: &tracing.Tapped{Task: 1}}}, sent(1, 2)},
		{hop(1, 1, 2, tracing.HopProcessing), sent(2, 3), sent(2, 3, 4), hop(1, 1, 2, tracing.HopAcked), hop(5, 4, 2, tracing.HopProcessing), hop(5, 4, 2, tracing.HopFailed)},
		{hop(2, 2, 3, tracing.HopProcessing), hop(2, 2, 3, tracing.HopHeld), hop(3, 2, 3, tracing.HopProcessing), hop(3, 2, 3, tracing.HopAcked), hop(2, 2, 3, tracing.HopAcked)},
		{hop(4, 2, 4, tracing.HopProcessing), sent(4, 2), hop(4, 2, 4, tracing.HopAcked)},
	}
}

func describe(trees []api.Tree) (text string) {
	for _, tree := range trees {
		text += tree.Outcome + ":"
		for _, hop := range tree.Hops {
			text += fmt.Sprintf(" %d/%d/%s", hop.Depth, hop.Task, hop.Outcome)
		}
	}
	return text
}

func TestATreeIsWholeOnlyAtItsLastEventInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f assembler
		for workers := eventsOfTasks(); len(workers) > 0; {
			i := rapid.IntRange(0, len(workers)-1).Draw(t, "worker")
			got, want := describe(f.take(workers[i][0], time.Time{})), ""
			if workers[i] = workers[i][1:]; len(workers[i]) == 0 {
				workers = slices.Delete(workers, i, i+1)
			}
			if len(workers) == 0 {
				want = "failed: 1/2/acked 2/3/acked 2/3/acked 2/4/acked 3/2/failed"
			}
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestASlowTreeSaysWhichTasksHaveIt(t *testing.T) {
	var f assembler
	events, began := eventsOfTasks(), time.Now()
	for _, event := range slices.Concat(events[0], events[1][:4], events[2][:2]) {
		f.take(event, began)
	}
	const hops = ": 1/2/acked 2/3/held 2/3/queued 2/4/queued"
	for _, step := range []struct {
		age  time.Duration
		want string
	}{{time.Second, ""}, {3 * time.Second, "open" + hops}, {4 * time.Second, ""}, {2 * time.Minute, "unknown" + hops}, {time.Hour, ""}} {
		if got := describe(f.age(began.Add(step.age), time.Minute)); got != step.want {
			t.Errorf("after %s: got %q, want %q", step.age, got, step.want)
		}
	}
}
