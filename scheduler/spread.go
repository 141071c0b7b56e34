package scheduler

import (
	"cmp"
	"slices"

	"github.com/gale/gale/conf"
)

// spread opens workers on nodes that have none, and moves to them what can move without loss. Each move goes from
// an old worker to a new one that stays the lighter of the two, so none is wasted and no plan undoes another.
func (p *placement) spread() {
	p.dropEmpty()
	settings := p.topology.Settings()
	replays := settings.Acking && !slices.ContainsFunc(p.topology.Components, func(c conf.Component) bool { return c.Unreliable })
	if !replays || settings.Workers > 0 && len(p.workers) >= settings.Workers {
		return
	}
	if p.topology.Transactional() && len(p.topology.WithMemory()) > 0 {
		return // any move rolls back, which makes every component anew
	}
	donors := slices.DeleteFunc(slices.Clone(p.workers), func(w *worker) bool { return !slices.ContainsFunc(w.Executors, p.movable) })
	if len(donors) == 0 {
		return
	}
	vacant := slices.DeleteFunc(slices.Clone(p.cluster.hosts), func(h *host) bool { return len(p.onHost[h]) > 0 })
	slices.SortFunc(vacant, lighter)
	var opened []*worker
	for _, h := range vacant {
		opened = append(opened, p.open(h))
	}
	running := len(p.workers) - len(opened)
	for receivers := newQueue(opened, lessLoaded); receivers.Len() > 0; {
		to := receivers.first()
		isNew := len(to.Executors) == 0
		if isNew && running == settings.Workers || !p.relieve(donors, to) {
			receivers.dropFirst()
			continue
		}
		if isNew {
			running++
		}
		receivers.firstChanged()
	}
}

// movable reports whether an executor, with all that is fused into it, would miss nothing in another worker.
func (p *placement) movable(e conf.Executor) bool {
	rooted := func(e conf.Executor) bool { c := p.components[e.Component]; return !c.Stateless || c.Pinned() }
	return e.Host == 0 && !rooted(e) && !slices.ContainsFunc(p.fused[e.First], rooted)
}

// relieve moves one executor from the busiest donor that can spare one, and reports whether any could.
func (p *placement) relieve(donors []*worker, to *worker) bool {
	slices.SortFunc(donors, func(a, b *worker) int { return lessLoaded(b, a) })
	for _, from := range donors {
		spare := slices.DeleteFunc(slices.Clone(from.Executors), func(e conf.Executor) bool {
			l := p.loadOf(e)
			return l == from.load || to.host.share(to.load.plus(1, l)) >= from.share() || !from.hasMore(e.Component, to) ||
				!p.movable(e) || !to.host.fits(l) || !to.host.has(p.components[e.Component].On.Labels)
		})
		if len(spare) > 0 {
			surplus := func(e conf.Executor) int { return from.byComponent[e.Component] - to.byComponent[e.Component] }
			p.move(slices.MaxFunc(spare, func(a, b conf.Executor) int { return cmp.Or(surplus(a)-surplus(b), a.First-b.First) }), from, to)
			return true
		}
	}
	return false
}
