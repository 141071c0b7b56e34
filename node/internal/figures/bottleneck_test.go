package figures

import (
	"strings"
	"testing"

	"github.com/gale/gale/exec/stats"
)

func TestBottleneck(t *testing.T) {
	even := func(id string, capacity, own float64) load {
		return load{component: id, executors: 4, busiest: capacity, mean: capacity, own: own}
	}
	in := func(state stats.TaskState, l load) load {
		l.states = map[stats.TaskState]int{state: 1}
		return l
	}
	for want, loads := range map[string][]load{
		"":                                  {even("a", 0.7, 1), in(stats.TaskOpening, even("b", 1, 1)), {component: "c", busiest: 1, own: 1, silent: true}},
		"b: it is busy 99%":                 {even("a", 0.85, 1), even("b", 0.99, 1), even("c", 0.1, 1)},
		"guest: the executors that it":      {even("host", 1, 0.3), even("guest", 1, 0.7)},
		"b: it is waiting for something":    {even("a", 0.1, 1), in(stats.TaskWaiting, even("b", 1, 1))},
		"b: it keeps failing":               {even("a", 0.5, 1), in(stats.TaskFailing, even("b", 0.05, 1))},
		"a: it is at work but finishes no":  {{component: "a", executors: 1, busiest: 1, mean: 1, own: 1, stalled: true}},
		"a: one executor is busy 100% of t": {{component: "a", executors: 4, busiest: 1, mean: 0.3, own: 1, keyed: true}},
	} {
		got := ""
		if b := bottleneck(loads); b != nil {
			got = b.Component + ": " + b.Reason
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
