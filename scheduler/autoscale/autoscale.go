// Package autoscale sizes components by their load. It does no I/O, and reads no clock.
//
// The method is that of DS2 (Kalavri and others, OSDI 2018): a bolt's rate over the time for which it is busy says what one executor can do,
// and the rate that the sources are offered says how much must be done, so all bolts are sized in one step.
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
	// Executors are sized to be busy for the target share of their time. Only a share outside low and high changes that, so no step undoes another.
	low, target, high = 0.45, 0.7, 0.85
	// settle lets the rates forget the run before.
	settle = stats.RecentSpan + 2*time.Second
	// A topology must have been behind for riseAfter. It must have had room for fallAfter, which doubles with each rise that followed a fall within remembered.
	riseAfter, fallAfter, remembered = 8 * time.Second, 30 * time.Second, time.Hour
	mostDoublings                    = 6
	// A rise is judged within judgedWithin. One that has not gained leastGain is taken back, and not tried again for futileFor.
	leastGain, judgedWithin, futileFor = 1.15, time.Minute, 30 * time.Minute
	// kept is how many changes a topology's history holds.
	kept = 30
)

// Sample is a topology at one moment.
type Sample struct {
	At       time.Time
	Topology *conf.Topology
	Recent   stats.Recent
	// Cores is what the nodes that it may use have, or 0 if that is not known.
	Cores float64
	// History has its earlier changes, oldest first.
	History []conf.Rescale
}

// Controller follows one run, from its start.
type Controller struct {
	began time.Time
	// behind has the samples since the topology fell behind, as far back as riseAfter.
	behind []Sample
	// roomy has, by bolt, the executors that it has needed since it has had room, as far back as its patience.
	roomy map[string][]need
}

type need struct {
	at        time.Time
	busy      float64
	executors int
}

// Observe returns the changes to make now, if any.
func (c *Controller) Observe(s Sample) []conf.Rescale {
	if c.began.IsZero() {
		c.began = s.At
	}
	g := graphOf(s)
	if !g.behind() {
		c.behind = nil
	} else if c.behind = append(c.behind, s); len(c.behind) > 1 && s.At.Sub(c.behind[1].At) >= riseAfter {
		c.behind = c.behind[1:]
	}
	switch {
	case s.At.Sub(c.began) < settle || losesMemory(s.Topology) != "":
		return nil
	case c.behind == nil:
		return c.falls(g)
	}
	if c.roomy = nil; s.At.Sub(c.behind[0].At) < riseAfter {
		return nil
	}
	return rises(g, c.behind[0])
}

func rises(g graph, earlier Sample) (changes []conf.Rescale) {
	growth := g.growth(earlier)
	for _, b := range g.auto() {
		demand := b.busy * growth[b.ID]
		if demand <= high*float64(b.executors) {
			continue
		}
		if last, futile := g.futile(b); futile {
			change := g.change(b, last.From, fmt.Sprintf("%d executors get through no more than %d did", last.To, last.From))
			change.Reverts = true
			changes = append(changes, change)
		} else if most, _ := g.limit(b); most > b.executors {
			changes = append(changes, g.change(b, min(sized(demand), most),
				fmt.Sprintf("the topology is behind, and needs about %.0f tuples a second of it where one executor manages %.0f", b.rate*growth[b.ID], b.rate/b.busy)))
		}
	}
	return changes
}

// falls waits until a load has stopped falling. It then takes along every bolt that has room, since each change restarts the workers.
func (c *Controller) falls(g graph) (changes []conf.Rescale) {
	roomy, due := map[string][]need{}, false
	for _, b := range g.auto() {
		now, patience := need{g.At, b.busy, b.fewest()}, g.patience(b)
		if b.troubled || b.busy >= low*float64(b.executors) || b.busiest >= high || now.executors >= b.executors {
			continue
		}
		needs := append(c.roomy[b.ID], now)
		for len(needs) > 1 && g.At.Sub(needs[1].at) >= patience {
			needs = needs[1:]
		}
		roomy[b.ID] = needs
		peak := func(needs []need) need {
			return slices.MaxFunc(needs, func(a, b need) int { return cmp.Compare(a.busy, b.busy) })
		}
		whole, later := peak(needs), peak(needs[len(needs)/2:])
		steady := whole.executors == later.executors || whole.busy < leastGain*later.busy
		if waited := g.At.Sub(needs[0].at); steady && waited >= patience/2 {
			due = due || waited >= patience
			changes = append(changes, g.change(b, whole.executors, fmt.Sprintf("its executors have been busy for at most %.0f%% of the time", 100*whole.busy/float64(b.executors))))
		}
	}
	if c.roomy = roomy; !due {
		return nil
	}
	return changes
}

// fewest returns the executors that a bolt's present load needs. Its hottest key stays on one of them.
func (b *load) fewest() int {
	hot := b.busy * b.hottest
	return max(sized(b.busy), int(math.Ceil((b.busy-hot)/max(target-hot, 0.01))))
}

func sized(demand float64) int { return max(int(math.Ceil(min(demand/target, math.MaxInt32))), 1) }

func (g graph) change(b *load, to int, reason string) conf.Rescale {
	return conf.Rescale{Time: g.At.UTC(), Component: b.ID, From: b.executors, To: to, Reason: reason, Rate: b.rate}
}

func (g graph) changesOf(b *load, within time.Duration) []conf.Rescale {
	return slices.DeleteFunc(slices.Clone(g.History), func(r conf.Rescale) bool { return r.Component != b.ID || g.At.Sub(r.Time) > within })
}

// patience is longer for a load that has kept coming back.
func (g graph) patience(b *load) time.Duration {
	returns, past := 0, g.changesOf(b, remembered)
	for i := 1; i < len(past); i++ {
		if past[i-1].To < past[i-1].From && past[i].To > past[i].From {
			returns++
		}
	}
	return fallAfter << min(2*returns, mostDoublings)
}

// futile returns a bolt's last change, if that was a rise after which all its executors are busy and get through no more.
func (g graph) futile(b *load) (last conf.Rescale, _ bool) {
	if past := g.changesOf(b, judgedWithin); len(past) > 0 {
		last = past[len(past)-1]
	}
	expected := last.Rate * min(leastGain, math.Sqrt(float64(last.To)/float64(max(last.From, 1))))
	return last, last.To > last.From && last.To == b.executors && !b.troubled && b.busy >= high*float64(b.executors) && b.rate < expected
}

// Recorded returns a history with some more changes.
func Recorded(history, changes []conf.Rescale) []conf.Rescale {
	all := slices.Concat(history, changes)
	return all[max(len(all)-kept, 0):]
}

// Explain says, by component, why more executors would not help one that is left alone.
func Explain(s Sample) map[string]string {
	g, notes := graphOf(s), map[string]string{}
	for _, l := range g.loads {
		most, why := g.limit(l)
		switch lost := losesMemory(s.Topology); {
		case !l.Auto:
		case l.Kind == conf.Spout:
			notes[l.ID] = "a spout waits for its source, so its load cannot be measured; give it a number"
		case lost != "":
			notes[l.ID] = fmt.Sprintf("a change restarts the workers, and %q would lose what it holds in memory; mark that as stateless if it holds nothing", lost)
		case l.indivisible() || most <= l.executors && l.busiest >= high:
			notes[l.ID] = why
		}
	}
	return notes
}

// losesMemory names a component that may keep something in plain memory. One that is itself automatic has agreed to be restarted.
func losesMemory(t *conf.Topology) string {
	for _, c := range t.Components {
		if !c.Stateless && !c.Auto && !c.Rewinds && !c.Commits && len(c.States) == 0 {
			return c.ID
		}
	}
	return ""
}
