// Package verdict judges what a fault campaign leaves behind. It does no I/O.
package verdict

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// The topologies' names, and the shape of their input: number n is in partition n modulo Partitions.
const (
	Acked      = "acked"
	Exact      = "exact"
	Rewound    = "rewound"
	Partitions = 2
	// Copies is how many of its state five nodes keep.
	Copies = 3
)

const (
	// Patience is how long a cluster may take to catch up once its faults have healed.
	Patience = 2 * time.Minute
	// MaxMemory is the most that an idle daemon may hold: Pebble's cache and tables, and as much again.
	MaxMemory = 384 << 20
)

// IsBad reports whether the topologies reject a number.
func IsBad(n int64) bool { return n%97 == 0 }

// KeyOf gives each run of numbers eight keys of its own, so that most state is old, and no later write hides its loss.
func KeyOf(n int64) int64 { return n/4000*8 + n%8 }

// Tally is the managed state of one key.
type Tally struct{ Count, Sum int64 }

// Add counts a number.
func (t *Tally) Add(n int64) { t.Count, t.Sum = t.Count+1, t.Sum+n }

// Event is a number's arrival in a sink or, if Resumed, a spout's start from the saved position N.
type Event struct {
	N       int64
	Resumed bool
}

// Outcome is what became of one topology's input.
type Outcome struct {
	// Events are in the order in which they happened.
	Events   []Event
	Rejected []int64
	// Positions are those that were saved last.
	Positions []int64
}

// Evidence is all that a campaign gathers.
type Evidence struct {
	// Offered is how many numbers, from 0, each topology was given.
	Offered      int64
	Acked, Exact Outcome
	// Tallies is the state of Exact, and Rewound that of the topology of that name.
	Tallies, Rewound map[int64]Tally
	Windows          []WindowRow
	// Replicas holds, for each thing that is replicated, the digests of its copies.
	Replicas map[string][]string
	// Recoveries holds how long the cluster took to catch up after each healing.
	Recoveries []time.Duration
	// Processes are those that outlived the topologies, and Memory is what each daemon then held.
	Processes []int
	Memory    []int64
}

// Judge returns each promise that was broken.
func Judge(e Evidence) (broken []string) {
	broken = slices.Concat(e.Acked.judge(Acked, e.Offered, false), e.Exact.judge(Exact, e.Offered, true), judgeWindows(e.Windows, e.Offered))
	want := map[int64]Tally{}
	for n := range e.Offered {
		if tally := want[KeyOf(n)]; !IsBad(n) {
			tally.Add(n)
			want[KeyOf(n)] = tally
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if e.Tallies[key] != want[key] || e.Rewound[key] != want[key] {
			broken = append(broken, fmt.Sprintf("wrong state: key %d has %+v, and after rewinds %+v, and should have %+v", key, e.Tallies[key], e.Rewound[key], want[key]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Replicas)) {
		if copies := e.Replicas[name]; len(copies) < 2 || slices.Min(copies) != slices.Max(copies) {
			broken = append(broken, fmt.Sprintf("unequal replicas: %s has %q", name, copies))
		}
	}
	if i := slices.IndexFunc(e.Recoveries, func(d time.Duration) bool { return d >= Patience }); i >= 0 {
		broken = append(broken, fmt.Sprintf("no progress: round %d had not caught up %s after it healed", i+1, Patience))
	}
	if len(e.Processes) > 0 {
		broken = append(broken, fmt.Sprintf("left behind: processes %v", e.Processes))
	}
	if slices.ContainsFunc(e.Memory, func(bytes int64) bool { return bytes > MaxMemory }) {
		broken = append(broken, fmt.Sprintf("left behind: the daemons hold %v bytes of memory", e.Memory))
	}
	return broken
}

func (o Outcome) judge(name string, offered int64, once bool) (broken []string) {
	var lost, invented, repeated, ahead, misplaced []int64
	times := make([]int, offered)
	count := func(n int64, rejected bool) {
		if n < 0 || n >= offered {
			invented = append(invented, n)
			return
		}
		if IsBad(n) != rejected {
			misplaced = append(misplaced, n)
		}
		if times[n]++; once && times[n] == 2 {
			repeated = append(repeated, n)
		}
	}
	for _, n := range o.Rejected {
		count(n, true)
	}
	// unfinished holds each partition's first number that has not arrived. It only grows.
	var unfinished [Partitions]int64
	for p := range unfinished {
		unfinished[p] = int64(p)
	}
	resume := func(position int64) {
		first := &unfinished[position%Partitions]
		for *first < offered && times[*first] > 0 {
			*first += Partitions
		}
		if position > *first {
			ahead = append(ahead, position)
		}
	}
	for _, event := range o.Events {
		if event.Resumed {
			resume(event.N)
		} else {
			count(event.N, false)
		}
	}
	for _, position := range o.Positions {
		resume(position)
	}
	for n := range offered {
		if times[n] == 0 {
			lost = append(lost, n)
		}
	}
	report := func(what string, numbers []int64) {
		if len(numbers) > 0 {
			broken = append(broken, fmt.Sprintf("%s in %s: %d, such as %v", what, name, len(numbers), numbers[:min(len(numbers), 8)]))
		}
	}
	if len(o.Positions) != Partitions {
		broken = append(broken, fmt.Sprintf("unsaved positions in %s: its %d partitions have %v", name, Partitions, o.Positions))
	}
	report("lost", lost)
	report("invented", invented)
	report("repeated", repeated)
	report("wrongly kept or set aside", misplaced)
	report("positions ahead of unfinished work", ahead)
	return broken
}

// Plant spoils the evidence, to show that Judge can fail: each topology loses the last number to arrive, or repeats the first.
func (e *Evidence) Plant(loss, repeat bool) {
	for _, o := range []*Outcome{&e.Acked, &e.Exact} {
		arrivals := slices.DeleteFunc(slices.Clone(o.Events), func(event Event) bool { return event.Resumed })
		if loss {
			o.Events = slices.DeleteFunc(o.Events, func(event Event) bool { return event == arrivals[len(arrivals)-1] })
		}
		if repeat {
			o.Events = append(o.Events, arrivals[0])
		}
	}
}
