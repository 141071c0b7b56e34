package scheduler

import (
	"cmp"
	"slices"

	"github.com/gale/gale/conf"
)

// worker has no id until it is sure to get an executor.
type worker struct {
	conf.Worker
	host        *host
	index       int
	load        load
	byComponent map[string]int
}

func (w *worker) share() float64 { return w.host.share(w.load) }

func (w *worker) hasMore(component string, than *worker) bool {
	return w.byComponent[component] > than.byComponent[component]
}

func lessLoaded(a, b *worker) int { return cmp.Or(cmp.Compare(a.share(), b.share()), a.index-b.index) }

func (p *placement) open(h *host) *worker {
	p.opened++
	w := &worker{Worker: conf.Worker{Node: h.ID}, host: h, index: p.opened, byComponent: map[string]int{}}
	p.workers = append(p.workers, w)
	p.onHost[h] = append(p.onHost[h], w)
	return w
}

func (p *placement) dropEmpty() {
	empty := func(w *worker) bool { return len(w.Executors) == 0 }
	p.workers = slices.DeleteFunc(p.workers, empty)
	for h, workers := range p.onHost {
		p.onHost[h] = slices.DeleteFunc(workers, empty)
	}
}

// loadOf returns an executor's load, with that of those fused into it.
func (p *placement) loadOf(e conf.Executor) load {
	l := load{}.plus(e.Count, p.loads[e.Component])
	for _, guest := range p.fused[e.First] {
		l = l.plus(guest.Count, p.loads[guest.Component])
	}
	return l
}

// add and remove are the only ways in and out of a worker, so that fused executors never part from their host.
func (p *placement) add(e conf.Executor, w *worker) {
	w.Executors = append(append(w.Executors, e), p.fused[e.First]...)
	p.count(1, e, w)
}

func (p *placement) remove(e conf.Executor, w *worker) {
	w.Executors = slices.DeleteFunc(w.Executors, func(x conf.Executor) bool { return x == e || x.Host == e.First })
	p.count(-1, e, w)
}

func (p *placement) move(e conf.Executor, from, to *worker) {
	p.remove(e, from)
	p.add(e, to)
}

func (p *placement) count(n int, e conf.Executor, w *worker) {
	l := p.loadOf(e)
	w.byComponent[e.Component] += n
	w.load, w.host.load = w.load.plus(n, l), w.host.load.plus(n, l)
}
