package autoscale

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

const (
	// DefaultMost bounds a component that has no topology.max.task.parallelism.
	DefaultMost = 64
	// A spout is behind when its lag would take behindBy. One that does not know its lag is, when it waits for its bolts for the share heldBack of its time.
	behindBy, heldBack = 3 * time.Second, 0.5
	// catchUp is the time in which a lag should be gone.
	catchUp = time.Minute
	// blindStep is the growth that is tried where the offered rate is not known. With the target, it makes four executors of one.
	blindStep = 4 * target
	// usable is the share of the cores that a topology can be expected to get.
	usable = 0.9
)

// load is how one component has lately spent its time.
type load struct {
	*conf.Component
	stats.Rates
	executors int
	// busy adds up its executors' shares of time at work on it, and busiest is the highest. Rate is its inputs a second.
	busy, busiest, rate float64
	// hottest is the share of its inputs that have its commonest key.
	hottest float64
	// troubled means that it fails more than it passes, or is at work and finishes nothing.
	troubled bool
}

type graph struct {
	Sample
	loads []*load
	byID  map[string]*load
}

func graphOf(s Sample) graph {
	g := graph{Sample: s, byID: map[string]*load{}}
	for i := range s.Topology.Components {
		c := &s.Topology.Components[i]
		l, tasks := &load{Component: c, Rates: s.Recent[c.ID]}, s.Topology.TaskCount(c)
		l.executors, l.busy = min(c.Parallelism, tasks), l.Sums[stats.OwnBusy]/float64(time.Second)
		if shared := l.Sums[stats.Busy] * float64(l.executors) / float64(tasks); shared > 0 { // with fused bolts
			l.busiest = l.Busiest * min(l.Sums[stats.OwnBusy]/shared, 1)
		}
		l.rate = l.Sums[stats.Acked] + l.Sums[stats.SetAside]
		l.troubled = l.Sums[stats.Failed] > l.rate || l.rate <= 0 && l.busiest >= high
		for f, rows := range l.Levels {
			if kind, _ := f.Split(); kind == stats.HotKey {
				l.hottest = max(l.hottest, rows/l.Levels[stats.Keyed])
			}
		}
		g.loads, g.byID[c.ID] = append(g.loads, l), l
	}
	return g
}

func (g graph) auto() []*load {
	return slices.DeleteFunc(slices.Clone(g.loads), func(l *load) bool { return !l.Auto || l.Kind != conf.Bolt })
}

func (g graph) behind() bool { return slices.ContainsFunc(g.loads, (*load).behind) }

func (l *load) behind() bool {
	if l.Kind == conf.Spout && l.Levels[stats.LagUnknown] > 0 && l.Sums[stats.HeldBack] > heldBack*l.Sums[stats.Elapsed] {
		return true
	}
	seconds := l.Levels[stats.LagTime]
	return seconds >= behindBy.Seconds() && !math.IsInf(seconds, 0)
}

// indivisible reports whether no grouping shares the bolt's input among its tasks.
func (l *load) indivisible() bool {
	return l.Kind == conf.Bolt && !slices.ContainsFunc(l.Inputs, func(in conf.Input) bool { return in.Grouping != conf.Global && in.Grouping != conf.All })
}

// wanted returns by what factor a spout's rate must rise.
func (g graph) wanted(l *load, earlier Sample) float64 {
	switch blind := l.Levels[stats.LagUnknown] > 0; {
	case !l.behind():
		return 1
	case blind && g.hasRisenTwice():
		return 0
	case blind:
		return blindStep
	}
	lag := l.Levels[stats.LagRecords]
	pace, rise := lag/l.Levels[stats.LagTime], (lag-earlier.Recent[l.ID].Levels[stats.LagRecords])/g.At.Sub(earlier.At).Seconds()
	if -rise*2*catchUp.Seconds() > lag { // it will catch up soon enough
		return 0
	}
	offered := max(pace+rise, 0)
	return max(offered, target*(offered+lag/catchUp.Seconds()), pace) / pace
}

// hasRisenTwice reports whether two steps up are so recent that the topology may only be catching up.
func (g graph) hasRisenTwice() bool {
	steps := map[time.Time]bool{}
	for _, r := range g.History {
		if r.To > r.From && g.At.Sub(r.Time) < 2*catchUp {
			steps[r.Time] = true
		}
	}
	return len(steps) >= 2
}

// growth returns, by component, the factor by which its input will rise. No spout's rate rises by more than the bolts after it can take.
func (g graph) growth(earlier Sample) map[string]float64 {
	factors := map[string]float64{}
	for _, l := range g.loads {
		if l.Kind == conf.Spout {
			factors[l.ID] = g.wanted(l, earlier)
		}
	}
	for _, l := range g.loads {
		if l.Kind == conf.Bolt && l.busy > 0 {
			room := 1 / l.busiest
			if most, _ := g.limit(l); l.Auto && most > l.executors {
				room = float64(most) / l.busy
			}
			for _, spout := range g.spoutsFeeding(l) {
				factors[spout] = min(factors[spout], max(room, 1))
			}
		}
	}
	var follow func(l *load) float64
	follow = func(l *load) float64 {
		if factor, known := factors[l.ID]; known {
			return factor
		}
		factors[l.ID] = 1 // for an edge that closes a cycle
		var now, then float64
		for _, in := range l.Inputs {
			if from, rate := g.byID[in.From], l.Sums[stats.Executed.Of(in.From, in.Stream)]; from != nil {
				rate = max(rate, math.SmallestNonzeroFloat32) // a bolt that works off a backlog gets nothing new
				now, then = now+rate, then+rate*follow(from)
			}
		}
		if now > 0 {
			factors[l.ID] = then / now
		}
		return factors[l.ID]
	}
	for _, l := range g.loads {
		follow(l)
	}
	return factors
}

func (g graph) spoutsFeeding(l *load) (spouts []string) {
	seen := map[string]bool{l.ID: true}
	for next := []*load{l}; len(next) > 0; next = next[1:] {
		if next[0].Kind == conf.Spout {
			spouts = append(spouts, next[0].ID)
		}
		for _, in := range next[0].Inputs {
			if from := g.byID[in.From]; from != nil && !seen[in.From] {
				seen[in.From], next = true, append(next, from)
			}
		}
	}
	return spouts
}

// limit returns the most executors that could help a bolt, and why more would not.
func (g graph) limit(b *load) (most int, why string) {
	settings := g.Topology.SettingsOf(b.Component)
	most = cmp.Or(settings.MaxParallelism, DefaultMost)
	why = fmt.Sprintf("it has the most executors that %s allows, %d", conf.KeyMaxParallelism, most)
	lower := func(to float64, format string, args ...any) {
		if to < float64(most) {
			most, why = int(to), fmt.Sprintf(format, args...)
		}
	}
	if tasks := cmp.Or(b.Tasks, settings.Tasks); tasks > 0 {
		lower(float64(tasks), "it has an executor for each of its %d tasks", tasks)
	}
	if used := g.Recent[""].Sums[stats.CPU] / float64(time.Second); used > 0 && g.Cores > 0 {
		more := math.Ceil(float64(b.executors) * usable * g.Cores / used)
		if usable*g.Cores < leastGain*used {
			more = 0
		}
		lower(more, "no core is free: its topology uses %.1f of %.1f", used, g.Cores)
	}
	if b.hottest > 0 {
		useful := math.Ceil(2 / b.hottest)
		if b.busiest < 1.4*b.hottest*b.busy { // its busiest executor has little else
			useful = 0
		}
		lower(useful, "a hot key has %.0f%% of its tuples, and one executor must take them all; `gale top %s %s` names it", 100*b.hottest, g.Topology.Name, b.ID)
	}
	if past := g.changesOf(b, futileFor); len(past) > 0 && past[len(past)-1].Reverts {
		last := past[len(past)-1]
		lower(0, "%d executors got through no more than %d, so it waits for something that they share", last.From, last.To)
	}
	if b.troubled {
		lower(0, "it is failing or stuck, which more executors would not cure")
	}
	if b.indivisible() {
		return 1, "its groupings do not share its input among tasks"
	}
	return most, why
}
