package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/internal/supervisor/cgroup"
)

// Memory is measured at the first period while any worker has no cgroup to hold it, and otherwise at the second.
const measurePeriod, confinedPeriod = 200 * time.Millisecond, time.Second

// limitsOf returns what a worker of a run may use on a node with that much memory, in MiB.
// A topology's workers on one node weigh as much as a core together, or each what its tasks have reserved if that is more.
func limitsOf(run fsm.Run, worker, nodeMemory int) cgroup.Limits {
	limits, own := cgroup.Limits{Memory: int64(run.Topology.WorkerMemory(nodeMemory))}, run.Assignment.Worker(worker)
	siblings, reserved := 0, 0
	for _, w := range run.Assignment.Workers {
		if w.Node == own.Node {
			siblings++
		}
	}
	for _, e := range own.Executors {
		needs, _ := run.Topology.NeedsOf(run.Topology.Component(e.Component)) // a wrong one counts as unset
		reserved += e.Count * needs.CPU
	}
	limits.Weight = max(100/siblings, reserved)
	return limits
}

// holding is the memory of a worker and its children, in bytes.
type holding struct {
	held int64
	// exact returns held without the pages that were counted twice. It is slow.
	exact func() int64
	// stricken, if set, says why the kernel has killed one of its processes.
	stricken string
}

func overLimit(limit int64) string {
	return fmt.Sprintf("it ran out of memory: with its children it passed its limit of %d MiB, and was killed; %s sets that limit", limit>>20, conf.KeyWorkerMemory)
}

const machineFull = "it was killed because its machine ran out of memory"

// verdicts returns why each process must be killed, or "". Together they may have seven eighths of the machine,
// since the kernel of a full container may kill the daemon with them. The largest then goes.
func verdicts(processes []*process, holdings []holding, machine int64) []string {
	reasons, total := make([]string, len(processes)), int64(0)
	for i, h := range holdings {
		switch limit := processes[i].Memory; {
		case h.stricken != "":
			reasons[i] = h.stricken
		case limit > 0 && h.held > limit && h.exact() > limit:
			reasons[i] = overLimit(limit)
		}
		total += h.held
	}
	room := machine / 8 * 7
	if machine == 0 || total <= room || cmp.Or(reasons...) != "" {
		return reasons
	}
	exact := make([]int64, len(holdings))
	total = 0
	for i, h := range holdings {
		exact[i] = h.exact()
		total += exact[i]
	}
	if most := slices.Max(exact); total > room {
		reasons[slices.Index(exact, most)] = fmt.Sprintf("%s, and of its workers this one held the most, %d MiB", machineFull, most>>20)
	}
	return reasons
}

// enforceLimits runs until ctx ends. It needs no state, so limits hold without a leader too.
func (s *Supervisor) enforceLimits(ctx context.Context) {
	for period := measurePeriod; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(period):
		}
		processes := s.processes()
		period = measurePeriod
		if len(processes) == 0 {
			continue
		} else if !slices.ContainsFunc(processes, func(p *process) bool { return !p.Confined }) {
			period = confinedPeriod
		}
		for i, reason := range verdicts(processes, s.launcher.memory(processes), s.MachineMemory) {
			if reason != "" {
				s.condemnProcess(processes[i], reason)
			}
		}
	}
}

// processes lists those that run, and have not been condemned.
func (s *Supervisor) processes() (running []*process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.workers {
		if w.running && w.killedFor == "" {
			running = append(running, w.process)
		}
	}
	return running
}

func (s *Supervisor) condemnProcess(p *process, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.workers[p.key]; w != nil && w.process == p {
		s.condemn(w, reason)
	}
}
