package verdict

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func sound() Evidence {
	e := Evidence{
		Offered: 200, Tallies: map[int64]Tally{}, Rewound: map[int64]Tally{}, Replicas: map[string][]string{"shard": {"a", "a"}},
		Recoveries: []time.Duration{time.Second}, Memory: []int64{1 << 20},
	}
	for _, o := range []*Outcome{&e.Acked, &e.Exact} {
		for n := range e.Offered {
			if IsBad(n) {
				o.Rejected = append(o.Rejected, n)
			} else {
				o.Events = append(o.Events, Event{N: n}, Event{N: n + Partitions, Resumed: true})
			}
		}
		o.Positions = []int64{200, 201}
	}
	for _, event := range e.Exact.Events {
		if tally := e.Tallies[KeyOf(event.N)]; !event.Resumed {
			tally.Add(event.N)
			e.Tallies[KeyOf(event.N)] = tally
			e.Rewound[KeyOf(event.N)] = tally
		}
	}
	return e
}

func TestEachBrokenPromiseIsFound(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*Evidence)
		want  []string
	}{
		"nothing": {func(*Evidence) {}, nil},
		"a planted loss": {func(e *Evidence) { e.Plant(true, false) },
			[]string{"lost in acked: 1, such as [199]", "positions ahead", "lost in exact: 1, such as [199]", "positions ahead"}},
		"a planted repeat":     {func(e *Evidence) { e.Plant(false, true) }, []string{"repeated in exact: 1, such as [1]"}},
		"set aside twice":      {func(e *Evidence) { e.Exact.Rejected = append(e.Exact.Rejected, 97) }, []string{"repeated in exact"}},
		"a good one set aside": {func(e *Evidence) { e.Acked.Rejected = append(e.Acked.Rejected, 5) }, []string{"wrongly kept or set aside in acked"}},
		"an invention":         {func(e *Evidence) { e.Acked.Events = append(e.Acked.Events, Event{N: 200}) }, []string{"invented in acked"}},
		"an early position": {func(e *Evidence) { e.Acked.Events = slices.Insert(e.Acked.Events, 0, Event{N: 3, Resumed: true}) },
			[]string{"positions ahead of unfinished work in acked"}},
		"no positions":   {func(e *Evidence) { e.Acked.Positions = nil }, []string{"unsaved positions in acked"}},
		"lost state":     {func(e *Evidence) { delete(e.Tallies, 3) }, []string{"wrong state: key 3"}},
		"badly rewound":  {func(e *Evidence) { e.Rewound[3] = Tally{} }, []string{"wrong state: key 3"}},
		"a wrong window": {func(e *Evidence) { e.Windows = []WindowRow{{Place: 1, Count: 5}} }, []string{"wrong window"}},
		"a row twice":    {func(e *Evidence) { e.Windows = []WindowRow{{Place: 1}, {Place: 1}} }, []string{"wrong revision"}},
		"a mended window": {func(e *Evidence) {
			e.Windows = []WindowRow{{Place: 1}, {Place: 1, Revoked: true}, {Place: 1, Count: 99, Sum: 14950 - 194, Before: 4950 - 97}}
		}, nil},
		"a bad copy":   {func(e *Evidence) { e.Replicas["shard"][1] = "b" }, []string{"unequal replicas"}},
		"one copy":     {func(e *Evidence) { e.Replicas["shard"] = []string{"a"} }, []string{"unequal replicas"}},
		"a stall":      {func(e *Evidence) { e.Recoveries[0] = Patience }, []string{"no progress"}},
		"a stray":      {func(e *Evidence) { e.Processes = []int{7} }, []string{"left behind: processes"}},
		"a fat daemon": {func(e *Evidence) { e.Memory[0] = MaxMemory + 1 }, []string{"left behind: the daemons"}},
	} {
		e := sound()
		test.spoil(&e)
		if got := Judge(e); !slices.EqualFunc(got, test.want, strings.HasPrefix) {
			t.Errorf("with %s the verdict is %q, want %q", name, got, test.want)
		}
	}
}
