package engine

import (
	"maps"
	"sync"
)

// knobs holds the values that an operator has set for the topology.
type knobs struct {
	mu      sync.Mutex
	values  map[string]string
	changed chan struct{}
}

func (k *knobs) set(values map[string]string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.changed != nil && maps.Equal(values, k.values) {
		return
	} else if k.changed != nil {
		close(k.changed)
	}
	k.values, k.changed = values, make(chan struct{})
}

// Knobs returns the values, which the caller must not change, and a channel that is closed when there are others.
func (t *Task) Knobs() (map[string]string, <-chan struct{}) {
	k := &t.x.engine.knobs
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.values, k.changed
}
