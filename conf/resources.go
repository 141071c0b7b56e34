package conf

import (
	"errors"
	"fmt"
	"math"
)

// The keys by which a component says what each of its tasks needs.
const (
	KeyCPU    = "topology.component.cpu.pcore.percent"
	KeyMemory = "topology.component.resources.onheap.memory.mb"
)

// KeyWorkerMemory limits what a worker and its children hold together.
const KeyWorkerMemory = "topology.worker.memory.mb"

// leastDefaultMemory, in bytes, lets an ordinary worker run on a node whose --memory is set very low.
const leastDefaultMemory = 256 << 20

// WorkerMemory returns the bytes that a worker and its children may hold on a node with that many MiB, or 0 if neither is known.
// Unless it is set, it is three quarters of the node, or more where the topology has asked for more in another way.
// It does not depend on other workers, so that a new neighbour never gets a worker killed.
func (t *Topology) WorkerMemory(node int) int {
	settings := t.Settings()
	if settings.WorkerMemory > 0 || node == 0 {
		return settings.WorkerMemory
	}
	declared, cache := 0, 0
	for i := range t.Components {
		c := &t.Components[i]
		needs, _ := t.NeedsOf(c) // a wrong one counts as unset
		if needs.Memory > 0 {
			declared += needs.Memory * t.TaskCount(c)
		}
		if t.Config[KeyStateCache] != nil {
			cache = max(cache, t.SettingsOf(c).StateCache)
		}
	}
	return max(node<<20/4*3, min(declared, node)<<20, 2*cache, leastDefaultMemory)
}

// Resources is an amount of a node. A zero field means that it is not stated.
type Resources struct {
	// CPU is in percent of one core, and Memory in MiB.
	CPU    int `json:"cpu,omitempty"`
	Memory int `json:"memory,omitempty"`
}

// Plus returns r with n times other added.
func (r Resources) Plus(n int, other Resources) Resources {
	return Resources{r.CPU + n*other.CPU, r.Memory + n*other.Memory}
}

// NeedsOf returns what each task of a component is declared to need, rounded up. A wrong value counts as unset.
func (t *Topology) NeedsOf(c *Component) (Resources, error) {
	const most = 1 << 24
	var errs []error
	amount := func(key string) int {
		config := c.Config
		if config[key] == nil {
			config = t.Config
		}
		n, err := config.Float(key, 0)
		if inRange := n >= 0 && n <= most; err != nil || !inRange {
			errs = append(errs, config.wrong(key, fmt.Sprintf("a number from 0 to %d", most)))
			return 0
		}
		return int(math.Ceil(n))
	}
	needs := Resources{amount(KeyCPU), amount(KeyMemory)}
	return needs, errors.Join(errs...)
}

// CheckNeeds returns the first mistake in what the components are declared to need.
func (t *Topology) CheckNeeds() error {
	for i := range t.Components {
		c := &t.Components[i]
		if _, err := t.NeedsOf(c); err != nil {
			return fmt.Errorf("%s %q: %w", c.Kind, c.ID, err)
		}
	}
	return nil
}
