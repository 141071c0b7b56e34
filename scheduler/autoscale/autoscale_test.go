package autoscale

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

// model is a spout and a chain of bolts, run in steps of a second.
type model struct {
	Sample
	controller Controller
	bolts      []modelBolt
	// blind hides the source's lag, and cpu is the cores' time that a tuple takes.
	blind    bool
	lag, cpu float64
	done     []float64
	random   *rand.Rand
}

// modelBolt takes cost seconds for each of its fanOut inputs of one source record. Hot is the share of its hottest key, and shared bounds its rate.
type modelBolt struct{ cost, fanOut, hot, shared float64 }

func newModel(seed uint64, bolts ...modelBolt) *model {
	m := &model{bolts: bolts, random: rand.New(rand.NewPCG(seed, 0))}
	m.At, m.Cores, m.Topology = time.Unix(1e9, 0), 8, &conf.Topology{Components: []conf.Component{{ID: "0", Kind: conf.Spout, Parallelism: 1, Stateless: true}}}
	for i, b := range bolts {
		in := conf.Input{From: string(rune('0' + i)), Grouping: conf.Shuffle}
		if b.hot > 0 {
			in.Grouping = conf.Fields
		}
		m.Topology.Components = append(m.Topology.Components,
			conf.Component{ID: string(rune('1' + i)), Kind: conf.Bolt, Parallelism: 1, Auto: true, Stateless: true, Inputs: []conf.Input{in}})
	}
	return m
}

func (m *model) size(bolt int) int { return m.Topology.Components[bolt+1].Parallelism }

func (m *model) String() (text string) {
	for _, r := range m.History {
		text += fmt.Sprintf("[%d s, %s: %d to %d]", r.Time.Unix()-1e9, r.Component, r.From, r.To)
	}
	return text
}

// slowest returns the busiest executor's time for one source record.
func (m *model) slowest(i int) float64 {
	b := m.bolts[i]
	return max(b.cost*b.fanOut*(b.hot+(1-b.hot)/float64(m.size(i))), b.shared)
}

// run offers a rate for some seconds, and returns how many steps were taken.
func (m *model) run(offered float64, seconds int) (steps int) {
	for range seconds {
		most := m.Cores / m.cpu
		for i := range m.bolts {
			most = min(most, 1/m.slowest(i))
		}
		m.lag += offered * (0.9 + 0.2*m.random.Float64())
		done := min(m.lag, most)
		m.lag, m.done, m.At = m.lag-done, append(m.done[max(len(m.done)-9, 0):], done), m.At.Add(time.Second)
		m.measure()
		if changes := m.controller.Observe(m.Sample); len(changes) > 0 {
			for _, c := range changes {
				m.Topology.Component(c.Component).Parallelism = c.To
			}
			m.History, m.controller, steps = Recorded(m.History, changes), Controller{}, steps+1
			m.lag += offered // the pause of a rebalance
		}
	}
	return steps
}

func (m *model) measure() {
	type figures = map[stats.Figure]float64
	rate := 0.0
	for _, done := range m.done {
		rate += done / float64(len(m.done))
	}
	spout := stats.Rates{Sums: figures{stats.Elapsed: 1, stats.HeldBack: min(m.lag, 1)}, Levels: figures{stats.LagUnknown: 1}}
	if !m.blind {
		spout.Levels = figures{stats.LagRecords: m.lag, stats.LagTime: m.lag / max(rate, 1e-9)}
	}
	m.Recent = stats.Recent{"0": spout, "": {Sums: figures{stats.CPU: rate * m.cpu * 1e9}}}
	for i, b := range m.bolts {
		c, busy := m.Topology.Components[i+1], rate*max(b.cost*b.fanOut, max(b.shared, m.cpu/m.Cores)*float64(m.size(i)))
		m.Recent[c.ID] = stats.Rates{
			Busiest: max(rate*m.slowest(i), busy/float64(m.size(i))), Levels: figures{stats.Keyed: 1, stats.HotKey.Of("whale"): b.hot},
			Sums: figures{stats.Busy: busy * 1e9, stats.OwnBusy: busy * 1e9, stats.Acked: rate * b.fanOut, stats.Executed.Of(c.Inputs[0].From, ""): rate * b.fanOut},
		}
	}
}

func TestTenTimesTheLoadAndBackTakeThreeStepsEach(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		var bolts []modelBolt
		for range 1 + random.IntN(3) {
			fanOut := 1 + 9*random.Float64()
			bolts = append(bolts, modelBolt{cost: (0.02 + 0.8*random.Float64()) / 100 / fanOut, fanOut: fanOut})
		}
		m := newModel(seed, bolts...)
		m.blind = seed%2 == 0
		for _, offered := range []float64{100, 1000, 100} {
			before := len(m.History)
			m.run(offered, 240)
			settled := len(m.History)
			if m.run(offered, 600); m.lag > offered || slices.ContainsFunc(m.History[settled:], func(r conf.Rescale) bool { return r.To > r.From }) {
				t.Fatalf("seed %d: at %v a second it lags by %.0f, or rose late: %s", seed, offered, m.lag, m)
			}
			for i, b := range bolts {
				others := func(r conf.Rescale) bool { return r.Component != m.Topology.Components[i+1].ID }
				if steps := len(slices.DeleteFunc(slices.Clone(m.History[before:]), others)); steps > 3 {
					t.Fatalf("seed %d: at %v a second bolt %d took %d steps: %s", seed, offered, i, steps, m)
				}
				if least := offered * b.cost * b.fanOut; float64(m.size(i)) > math.Ceil(least/0.4) {
					t.Fatalf("seed %d: bolt %d has %d executors for the work of %.1f: %+v", seed, i, m.size(i), least, m)
				}
			}
		}
	}
}

func TestALoadThatKeepsComingBackStopsCausingChanges(t *testing.T) {
	m, steps := newModel(1, modelBolt{cost: 0.005, fanOut: 1}), 0
	for range 20 {
		steps += m.run(1000, 60) + m.run(100, 120)
	}
	if steps > 6 {
		t.Errorf("it took %d steps: %s", steps, m)
	}
}

func TestWhatMoreExecutorsWouldNotHelpIsLeftAlone(t *testing.T) {
	plain := modelBolt{cost: 0.01, fanOut: 1}
	for why, c := range map[string]struct {
		bolt        modelBolt
		change      func(*model)
		size, steps int
	}{
		"a hot key has 90%":     {bolt: modelBolt{cost: 0.01, fanOut: 1, hot: 0.9}, size: 1},
		"a hot key has 40%":     {bolt: modelBolt{cost: 0.01, fanOut: 1, hot: 0.4}, size: 5, steps: 1},
		"no core is free":       {bolt: plain, change: func(m *model) { m.cpu, m.Cores = 0.01, 2 }, size: 2, steps: 1},
		"something that they":   {bolt: modelBolt{cost: 0.01, fanOut: 1, shared: 0.01}, size: 1, steps: 2},
		"parallelism allows, 3": {bolt: plain, change: func(m *model) { m.Topology.Config = conf.Config{conf.KeyMaxParallelism: 3} }, size: 3, steps: 1},
		"do not share":          {bolt: plain, change: func(m *model) { m.Topology.Components[1].Inputs[0].Grouping = conf.Global }, size: 1},
		`"0" would lose`:        {bolt: plain, change: func(m *model) { m.Topology.Components[0].Stateless = false }, size: 1},
	} {
		m := newModel(1, c.bolt)
		if c.change != nil {
			c.change(m)
		}
		if steps, note := m.run(1000, 600), Explain(m.Sample)["1"]; steps != c.steps || m.size(0) != c.size || !strings.Contains(note, why) {
			t.Errorf("%s: %d steps gave %d executors, and %q: %s", why, steps, m.size(0), note, m)
		}
	}
}

func TestNoBoltGrowsBeyondWhatAFixedOneCanTake(t *testing.T) {
	m := newModel(1, modelBolt{cost: 0.01, fanOut: 1}, modelBolt{cost: 0.005, fanOut: 1})
	m.Topology.Components[2].Auto = false
	if steps := m.run(5000, 600); steps != 1 || m.size(0) != 3 {
		t.Errorf("%d steps gave %d executors: %s", steps, m.size(0), m)
	}
}
