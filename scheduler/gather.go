package scheduler

import (
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// gatherBudget bounds the work of gather, in links looked at, so that a huge topology is still planned quickly.
const gatherBudget = 200_000

// Flow names the tuples that go from one component to another.
type Flow struct{ From, To string }

// link is the traffic between one executor of a component and one executor of peer.
type link struct {
	peer   string
	weight float64
}

// seat is an executor that this plan has placed, and so can still move for nothing.
type seat struct {
	conf.Executor
	worker *worker
}

// links counts the streams of a fused component as its host's.
func (p *placement) links(traffic map[Flow]float64) map[string][]link {
	heads := map[string]string{}
	for id, executors := range p.layout {
		if executors[0].Host == 0 {
			heads[id] = id
			for _, guest := range p.fused[executors[0].First] {
				heads[guest.Component] = id
			}
		}
	}
	links := map[string][]link{}
	for _, c := range p.topology.Components {
		for _, in := range c.Inputs {
			rate := traffic[Flow{in.From, c.ID}]
			if len(traffic) == 0 && carriesData(in) {
				rate = 1
			}
			if from, to := heads[in.From], heads[c.ID]; from != to && rate > 0 {
				weight := rate / float64(len(p.layout[from])*len(p.layout[to]))
				links[from], links[to] = append(links[from], link{to, weight}), append(links[to], link{from, weight})
			}
		}
	}
	return links
}

// gather swaps executors between workers while that keeps more traffic within one. It swaps only those of
// equal load, and never makes a component less even, so balance is left exactly as it was.
func (p *placement) gather(traffic map[Flow]float64) {
	if len(p.seats) == 0 {
		return
	}
	links := p.links(traffic)
	// gain is the traffic that x would keep in its worker by taking y's place, less what it keeps now.
	gain := func(x, y *seat) (sum float64) {
		for _, l := range links[x.Component] {
			peers := y.worker.byComponent[l.peer] - x.worker.byComponent[l.peer]
			if l.peer == y.Component {
				peers--
			}
			sum += l.weight * float64(peers)
		}
		return sum
	}
	// Only a worker's odd executor, past its even share of the component, can leave.
	seats := slices.DeleteFunc(p.seats, func(s *seat) bool {
		return p.components[s.Component].Pinned() || len(p.layout[s.Component])%len(p.workers) == 0
	})
	const noise = 1e-9
	for budget, improved := gatherBudget, len(links) > 0; improved; {
		improved = false
		for i, x := range seats {
			for _, y := range seats[:i] {
				if budget -= 1 + len(links[x.Component]) + len(links[y.Component]); budget < 0 {
					return
				}
				if p.swappable(x, y) && gain(x, y)+gain(y, x) > noise {
					p.move(x.Executor, x.worker, y.worker)
					p.move(y.Executor, y.worker, x.worker)
					x.worker, y.worker, improved = y.worker, x.worker, true
				}
			}
		}
	}
}

func (p *placement) swappable(x, y *seat) bool {
	return x.worker.hasMore(x.Component, y.worker) && y.worker.hasMore(y.Component, x.worker) &&
		p.loadOf(x.Executor) == p.loadOf(y.Executor) &&
		maps.Equal(p.components[x.Component].On.Labels, p.components[y.Component].On.Labels)
}
