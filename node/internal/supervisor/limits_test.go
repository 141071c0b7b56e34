package supervisor

import (
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

func (*machine) memory(processes []*process) []holding { return make([]holding, len(processes)) }

func TestWhoIsKilledForMemory(t *testing.T) {
	holds := func(held, exact int64) holding {
		return holding{held: held << 20, exact: func() int64 { return exact << 20 }}
	}
	for name, c := range map[string]struct {
		holdings []holding
		want     [2]string
	}{
		"within their limits":           {[]holding{holds(600, 600), holds(100, 100)}, [2]string{}},
		"one is over":                   {[]holding{holds(590, 590), holds(601, 601)}, [2]string{"", "limit of 600 MiB"}},
		"over only by pages they share": {[]holding{holds(900, 300), holds(100, 100)}, [2]string{}},
		"too much together":             {[]holding{holds(590, 300), holds(500, 500)}, [2]string{"", "held the most, 500 MiB"}},
		"the kernel killed a child":     {[]holding{{stricken: machineFull}, holds(1, 1)}, [2]string{machineFull, ""}},
	} {
		for i, got := range verdicts([]*process{{Memory: 600 << 20}, {Memory: 600 << 20}}, c.holdings, 800<<20) {
			if (got == "") != (c.want[i] == "") || !strings.Contains(got, c.want[i]) {
				t.Errorf("%s: worker %d: %q", name, i, got)
			}
		}
	}
}

func TestMoreWorkersGiveATopologyNoMoreOfTheCPU(t *testing.T) {
	run := fsm.Run{Topology: conf.Topology{Components: []conf.Component{{ID: "light"}, {ID: "heavy", Config: conf.Config{conf.KeyCPU: 150}}}}}
	run.Assignment.Workers = []conf.Worker{
		{ID: 1, Node: "a", Executors: []conf.Executor{{Component: "light", Count: 9}}},
		{ID: 2, Node: "a", Executors: []conf.Executor{{Component: "heavy", Count: 2}}},
		{ID: 3, Node: "b"},
	}
	for worker, want := range map[int]int{1: 50, 2: 300, 3: 100} {
		if got := limitsOf(run, worker, 0).Weight; got != want {
			t.Errorf("worker %d weighs %d, want %d", worker, got, want)
		}
	}
}
