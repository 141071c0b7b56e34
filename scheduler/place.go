package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// placement is one topology's assignment in the making.
type placement struct {
	cluster    cluster
	topology   *conf.Topology
	components map[string]*conf.Component
	loads      map[string]load
	layout     map[string][]conf.Executor
	// fused holds, by executor id, those that go wherever it goes.
	fused map[int][]conf.Executor

	workers []*worker
	opened  int
	seats   []*seat
	onHost  map[*host][]*worker
	pins    map[int]string
	waiting []conf.Waiting
}

func place(c cluster, t *Topology) conf.Assignment {
	p := &placement{cluster: c.usableBy(t), topology: &t.Description, layout: map[string][]conf.Executor{}, fused: map[int][]conf.Executor{},
		onHost: map[*host][]*worker{}, pins: map[int]string{}, components: map[string]*conf.Component{}, loads: taskLoads(&t.Description)}
	for i := range t.Description.Components {
		p.components[t.Description.Components[i].ID] = &t.Description.Components[i]
	}
	maps.Copy(p.pins, t.Current.Pins)
	executors := t.Description.Executors()
	lastTask := 0
	for _, e := range executors {
		p.layout[e.Component] = append(p.layout[e.Component], e)
		lastTask += e.Count
		if e.Host != 0 {
			p.fused[e.Host] = append(p.fused[e.Host], e)
		}
	}

	demands := p.demands(p.keep(t.Current.Workers, executors))
	// Those with the least choice go first, then the largest, which leaves small ones to even out the load.
	size := func(d demand) float64 { return Node{}.share(p.loadOf(d.executors[0])) }
	slices.SortStableFunc(demands, func(a, b demand) int {
		return cmp.Or(cmp.Compare(len(a.hosts), len(b.hosts)), cmp.Compare(size(b), size(a)))
	})
	p.openNeeded(demands)
	p.openWanted(demands)
	for _, d := range demands {
		p.fill(d)
	}
	p.dropEmpty()
	p.gather(t.Traffic)
	if t.MaySpread {
		p.spread()
	}
	return p.assignment(t.Current.LastWorker, lastTask)
}

// keep carries over the workers on live nodes, less what must leave a draining one,
// and returns the executors that none of them runs.
func (p *placement) keep(current []conf.Worker, executors []conf.Executor) (homeless []conf.Executor) {
	housed := map[conf.Executor]bool{}
	for _, old := range current {
		h := p.cluster.byID[old.Node]
		if h == nil {
			continue
		}
		w := p.open(h)
		w.ID, w.Acker = old.ID, old.Acker
		for _, e := range old.Executors {
			h.load = h.load.plus(-e.Count, p.loads[e.Component]) // survey has counted it, and add will again
			if e.Host == 0 && (!h.Draining || p.components[e.Component].Pinned()) {
				p.add(e, w)
				housed[e] = true
			}
		}
	}
	p.dropEmpty()
	return slices.DeleteFunc(executors, func(e conf.Executor) bool { return housed[e] || e.Host != 0 })
}

// openNeeded gives every demand a worker that it may use, even past topology.workers.
func (p *placement) openNeeded(demands []demand) {
	for _, d := range demands {
		if !slices.ContainsFunc(d.hosts, func(h *host) bool { return len(p.onHost[h]) > 0 }) {
			p.open(slices.MinFunc(d.hosts, lighter))
		}
	}
}

// openWanted adds workers up to topology.workers or, when that is unset, one to each node that has none.
func (p *placement) openWanted(demands []demand) {
	usable := map[*host]bool{}
	spare := 0
	for _, d := range demands {
		spare += len(d.executors)
		for _, h := range d.hosts {
			usable[h] = true
		}
	}
	for _, w := range p.workers {
		if len(w.Executors) == 0 {
			spare--
		}
	}
	if spare <= 0 {
		return
	}
	wanted := p.topology.Settings().Workers
	hosts := newQueue(slices.Collect(maps.Keys(usable)), func(a, b *host) int {
		return cmp.Or(cmp.Compare(len(p.onHost[a]), len(p.onHost[b])), lighter(a, b))
	})
	for ; spare > 0; spare-- {
		h := hosts.first()
		if wanted == 0 && len(p.onHost[h]) > 0 || wanted > 0 && len(p.workers) >= wanted {
			return
		}
		p.open(h)
		hosts.firstChanged()
	}
}

// fill gives each executor to the worker with the fewest of its component, and among those the least load.
// When no worker's node has room it opens another, even past topology.workers.
func (p *placement) fill(d demand) {
	var candidates []*worker
	for _, h := range d.hosts {
		candidates = append(candidates, p.onHost[h]...)
	}
	component, need := d.executors[0].Component, p.loadOf(d.executors[0])
	workers := newQueue(candidates, func(a, b *worker) int {
		if more := a.byComponent[component] - b.byComponent[component]; more != 0 {
			return more
		}
		return lessLoaded(a, b)
	})
	for i, e := range d.executors {
		for workers.Len() > 0 && !workers.first().host.fits(need) {
			workers.dropFirst()
		}
		if workers.Len() == 0 {
			roomy := withRoom(d.hosts, need)
			if len(roomy) == 0 {
				p.wait(noRoom(need), d.executors[i:]...)
				return
			}
			workers.Push(p.open(slices.MinFunc(roomy, lighter)))
		}
		p.add(e, workers.first())
		p.seats = append(p.seats, &seat{e, workers.first()})
		workers.firstChanged()
	}
}

// assignment numbers the new workers and their ackers, and drops those that got nothing to run.
func (p *placement) assignment(lastWorker, lastTask int) conf.Assignment {
	slices.SortFunc(p.waiting, func(a, b conf.Waiting) int { return a.Executor.First - b.Executor.First })
	a := conf.Assignment{LastWorker: lastWorker, Waiting: p.waiting}
	if len(p.pins) > 0 {
		a.Pins = p.pins
	}
	ackers := map[int]bool{}
	for _, w := range p.workers {
		ackers[w.Acker] = true
	}
	acking, acker := p.topology.Settings().Acking, lastTask
	for _, w := range p.workers {
		if len(w.Executors) == 0 {
			continue
		}
		if w.ID == 0 {
			a.LastWorker++
			w.ID = a.LastWorker
		}
		for acking && w.Acker == 0 {
			if acker++; !ackers[acker] {
				w.Acker = acker
			}
		}
		slices.SortFunc(w.Executors, func(a, b conf.Executor) int { return a.First - b.First })
		a.Workers = append(a.Workers, w.Worker)
	}
	return a
}
