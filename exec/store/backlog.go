package store

import "sync"

// backlog decides which changelog to apply. It bounds them all together and picks the longest, so their lengths come to be spread evenly.
// Each is then applied at twice the mean length, and no two fall due at once.
type backlog struct {
	mu sync.Mutex
	// loads has each one's size as a multiple of its usual limit.
	loads map[Copy]float64
}

// The most load of one changelog, and of all.
const mostLoad, mostTotalLoad = 3, 16

func (b *backlog) set(c Copy, load float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loads == nil {
		b.loads = map[Copy]float64{}
	}
	if b.loads[c] = load; load == 0 {
		delete(b.loads, c)
	}
}

// exceeds reports whether a copy's changelog must go for the backlog to be within that many times its bounds.
func (b *backlog) exceeds(c Copy, times float64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	var total, longest float64
	for _, load := range b.loads {
		total, longest = total+load, max(longest, load)
	}
	return b.loads[c] >= times*mostLoad || total >= times*mostTotalLoad && b.loads[c] >= longest*0.9
}
