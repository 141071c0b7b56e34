package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
)

// placement is one topology's assignment in the making.
type placement struct {
	cluster  cluster
	topology *conf.Topology
	layout   map[string][]conf.Executor
	// fused holds, by executor id, those that go wherever it goes.
	fused map[int][]conf.Executor

	workers []*worker
	onHost  map[*host][]*worker
	pins    map[int]string
	waiting []conf.Waiting
}

// worker has no id until it is sure to get an executor.
type worker struct {
	conf.Worker
	host        *host
	index       int
	tasks       int
	byComponent map[string]int
}

func (w *worker) take(e conf.Executor) {
	w.Executors = append(w.Executors, e)
	w.tasks += e.Count
	w.byComponent[e.Component]++
}

func place(c cluster, t *Topology) conf.Assignment {
	p := &placement{cluster: c, topology: &t.Description, layout: map[string][]conf.Executor{}, fused: map[int][]conf.Executor{},
		onHost: map[*host][]*worker{}, pins: map[int]string{}}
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
	slices.SortStableFunc(demands, func(a, b demand) int {
		return cmp.Or(cmp.Compare(len(a.hosts), len(b.hosts)), cmp.Compare(p.weight(b.executors[0]), p.weight(a.executors[0])))
	})
	p.openNeeded(demands)
	p.openWanted(demands)
	for _, d := range demands {
		p.fill(d)
	}
	return p.assignment(t.Current.LastWorker, lastTask)
}

// weight counts an executor's tasks, with those fused into it.
func (p *placement) weight(e conf.Executor) int { return e.Count * (1 + len(p.fused[e.First])) }

// keep carries over the workers on live nodes, and returns the executors that none of them runs.
func (p *placement) keep(current []conf.Worker, executors []conf.Executor) (homeless []conf.Executor) {
	housed := map[conf.Executor]bool{}
	for _, old := range current {
		if h := p.cluster.byID[old.Node]; h != nil {
			w := p.open(h)
			w.ID, w.Acker = old.ID, old.Acker
			for _, e := range old.Executors {
				w.take(e)
				housed[e] = true
			}
		}
	}
	return slices.DeleteFunc(executors, func(e conf.Executor) bool { return housed[e] || e.Host != 0 })
}

func (p *placement) open(h *host) *worker {
	w := &worker{Worker: conf.Worker{Node: h.ID}, host: h, index: len(p.workers), byComponent: map[string]int{}}
	p.workers = append(p.workers, w)
	p.onHost[h] = append(p.onHost[h], w)
	return w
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
		if w.tasks == 0 {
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

// fill gives each executor to the worker with the fewest tasks, and among those the fewest of its component.
func (p *placement) fill(d demand) {
	var candidates []*worker
	for _, h := range d.hosts {
		candidates = append(candidates, p.onHost[h]...)
	}
	component := d.executors[0].Component
	workers := newQueue(candidates, func(a, b *worker) int {
		if a.tasks != b.tasks {
			return a.tasks - b.tasks
		}
		return cmp.Or(a.byComponent[component]-b.byComponent[component], a.index-b.index)
	})
	for _, e := range d.executors {
		w := workers.first()
		w.take(e)
		for _, guest := range p.fused[e.First] {
			w.take(guest)
		}
		w.host.tasks += p.weight(e)
		workers.firstChanged()
	}
}

// assignment numbers the new workers and their ackers, and drops those that got nothing to run.
func (p *placement) assignment(lastWorker, lastTask int) conf.Assignment {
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
		if w.tasks == 0 {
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
