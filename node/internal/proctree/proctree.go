// Package proctree measures a process together with all that it has started.
package proctree

import (
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/exec/stats"
)

// Usage is that of a process and its descendants.
type Usage struct {
	// CPU includes the time of descendants that have ended and been waited for.
	CPU time.Duration
	// Memory is in bytes, without the files that the system caches. A page that forks share counts for each.
	Memory int64
	PIDs   []int
}

// process is what places one in a tree.
type process struct{ parent, session int }

// Meter measures trees. Its zero value is ready, and it may be used by several goroutines.
type Meter struct {
	mu    sync.Mutex
	table table
	// used has the most CPU time that each root has shown, which would fall when an orphan ends.
	used map[int]time.Duration
}

// Measure returns the usage of each root's tree. One that is gone has no PIDs.
func (m *Meter) Measure(roots ...int) []Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	all, usages := m.table.list(), make([]Usage, len(roots))
	if m.used == nil {
		m.used = map[int]time.Duration{}
	}
	maps.DeleteFunc(m.used, func(root int, _ time.Duration) bool { _, alive := all[root]; return !alive })
	for i, pids := range trees(all, roots) {
		for _, pid := range pids {
			if cpu, memory, alive := m.table.usage(pid); alive {
				usages[i] = Usage{usages[i].CPU + cpu, usages[i].Memory + memory, append(usages[i].PIDs, pid)}
			}
		}
		usages[i].CPU = max(usages[i].CPU, m.used[roots[i]])
		m.used[roots[i]] = usages[i].CPU
	}
	return usages
}

// trees lists each root with its descendants. An orphan is still known by its session, if the root leads that.
func trees(all map[int]process, roots []int) [][]int {
	found, index := make([][]int, len(roots)), map[int]int{}
	for i, root := range roots {
		if root > 0 {
			index[root] = i
		}
	}
	for pid := range all {
		// The table is not of one instant, so parents could form a loop.
		for at, steps := pid, 0; at > 0 && steps < len(all); at, steps = all[at].parent, steps+1 {
			i, ours := index[at]
			if !ours {
				i, ours = index[all[at].session]
			}
			if ours {
				found[i] = append(found[i], pid)
				break
			}
		}
	}
	return found
}

// AddChildren replaces the CPU and memory that a worker has measured of itself with those of its whole tree.
func (m *Meter) AddChildren(report *stats.Report) {
	if len(report.Measures) == 0 {
		return
	}
	usage, own := m.Measure(report.PID)[0], &report.Measures[0]
	if len(usage.PIDs) > 0 {
		// The worker's own figure is the finer one, and stands while its children have used next to nothing.
		own.Count(stats.CPU, max(0, float64(usage.CPU)-own.Sums[stats.CPU]))
		own.Levels = map[stats.Figure]float64{stats.Memory: float64(usage.Memory)}
	}
}
