package scheduler

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gale/gale/conf"
)

// What a task that declares nothing weighs, and the size of a node that states none. Neither ever refuses anything.
const (
	lightCPU, lightMemory     = 10, 64
	nominalCPU, nominalMemory = 400, 4096
)

// load is what some tasks ask of a node. Balance goes by weight; only what was declared is reserved.
type load struct{ weight, reserved conf.Resources }

func (l load) plus(n int, other load) load {
	return load{l.weight.Plus(n, other.weight), l.reserved.Plus(n, other.reserved)}
}

// taskLoads returns the load of one task of each component.
func taskLoads(t *conf.Topology) map[string]load {
	loads := make(map[string]load, len(t.Components))
	for i := range t.Components {
		needs, _ := t.NeedsOf(&t.Components[i]) // Resolve has refused wrong ones
		loads[t.Components[i].ID] = load{conf.Resources{CPU: cmp.Or(needs.CPU, lightCPU), Memory: cmp.Or(needs.Memory, lightMemory)}, needs}
	}
	return loads
}

// share is the part of the node that l takes, of whichever resource it takes more.
func (n Node) share(l load) float64 {
	return max(float64(l.weight.CPU)/float64(cmp.Or(n.Capacity.CPU, nominalCPU)),
		float64(l.weight.Memory)/float64(cmp.Or(n.Capacity.Memory, nominalMemory)))
}

func (h *host) fits(l load) bool {
	within := func(used, more, capacity int) bool { return more == 0 || capacity == 0 || used+more <= capacity }
	return within(h.load.reserved.CPU, l.reserved.CPU, h.Capacity.CPU) &&
		within(h.load.reserved.Memory, l.reserved.Memory, h.Capacity.Memory)
}

func lighter(a, b *host) int {
	return cmp.Or(cmp.Compare(a.share(a.load), b.share(b.load)), cmp.Compare(a.ID, b.ID))
}

// noRoom names no free amount, since a reason that changed would be a new generation.
func noRoom(l load) string {
	var needs []string
	if l.reserved.CPU > 0 {
		needs = append(needs, fmt.Sprintf("%d%% of a core", l.reserved.CPU))
	}
	if l.reserved.Memory > 0 {
		needs = append(needs, fmt.Sprintf("%d MiB", l.reserved.Memory))
	}
	return "it needs " + strings.Join(needs, " and ") + ", which no node that it may use has free; add a node, or declare less"
}
