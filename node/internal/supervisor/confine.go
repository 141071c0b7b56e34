package supervisor

import (
	"fmt"
	"syscall"
	"time"

	"github.com/gale/gale/node/internal/supervisor/cgroup"
)

// niceness is how far a worker with no cgroup for its CPU stands below the daemon.
const niceness = 5

// group names the process's cgroup. Each start has its own, so that no count of kills is inherited.
func (p *process) group() string { return fmt.Sprintf("%s.%d.%d", p.Run, p.Worker, p.PID) }

// confine precedes a worker's launch, so that its children inherit all of it.
func (s system) confine(p *process, limits cgroup.Limits) {
	held, err := s.groups.Confine(p.group(), p.PID, limits)
	if err != nil {
		s.Logger.Warn("a worker has no cgroup, so it is held by measuring and by priority", "topology", p.Topology, "worker", p.Worker, "cause", err)
	}
	p.Memory, p.Confined, p.machineKills = limits.Memory, held.Memory, machineKills()
	offerToOOMKiller(p.PID)
	if !held.CPU {
		nice := min(ownNiceness()+niceness, 19)
		_ = syscall.Setpriority(syscall.PRIO_PGRP, p.PID, nice) // lowering fails only if it has ended
		lowerSession(p.PID, nice)
	}
}

func (s system) memory(processes []*process) []holding {
	var roots []int
	for _, p := range processes {
		roots = append(roots, p.PID)
	}
	holdings := make([]holding, len(processes))
	for i, usage := range s.meter.Measure(roots...) {
		holdings[i] = holding{usage.Memory, usage.Unshared, s.stricken(processes[i])}
	}
	return holdings
}

// stricken says why the kernel has killed a process in a worker's cgroup, or returns "".
func (s system) stricken(p *process) string {
	if !p.Confined {
		return ""
	}
	switch killed, atLimit := s.groups.OutOfMemory(p.group()); {
	case killed && atLimit:
		return overLimit(p.Memory)
	case killed:
		return machineFull
	}
	return ""
}

// explain names memory as the cause of a process's end, if it was.
func (s system) explain(p *process, how string) string {
	if reason := s.stricken(p); reason != "" {
		return reason
	} else if !p.Confined && how == "it ended with signal: killed" && machineKills() > p.machineKills {
		return how + ", probably because its machine ran out of memory"
	}
	return how
}

// removeGroup waits for a worker's last children to end. A group that outlasts that goes when the daemon does.
func (s system) removeGroup(p *process) {
	for deadline := time.Now().Add(stopLimit); !s.groups.Remove(p.group()) && time.Now().Before(deadline); {
		time.Sleep(interval)
	}
}
