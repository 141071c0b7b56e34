package subscribe

import (
	"maps"
	"sync"
)

// Knobs holds the values that an operator has set for the topology.
type Knobs struct {
	mu      sync.Mutex
	values  map[string]string
	changed chan struct{}
}

// Set replaces them.
func (k *Knobs) Set(values map[string]string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.changed != nil && maps.Equal(values, k.values) {
		return
	} else if k.changed != nil {
		close(k.changed)
	}
	k.values, k.changed = values, make(chan struct{})
}

// Get returns the values, which the caller must not change, and a channel that is closed when there are others.
func (k *Knobs) Get() (map[string]string, <-chan struct{}) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.values, k.changed
}
