package proctree

import (
	"maps"
	"time"

	"github.com/prometheus/procfs"
)

// table remembers each process's place, which changes only when its parent ends. So a listing reads few files.
type table struct{ known map[int]process }

func (t *table) list() map[int]process {
	procs, _ := procfs.AllProcs() // without /proc nothing can be measured
	alive := make(map[int]bool, len(procs))
	for _, p := range procs {
		alive[p.PID] = true
	}
	if t.known == nil {
		t.known = map[int]process{}
	}
	maps.DeleteFunc(t.known, func(pid int, p process) bool { return !alive[pid] || p.parent > 0 && !alive[p.parent] })
	for _, p := range procs {
		if _, known := t.known[p.PID]; known {
			continue
		}
		if stat, err := p.Stat(); err == nil {
			t.known[p.PID] = process{stat.PPID, stat.Session}
		}
	}
	return t.known
}

// tick is the unit of CPU time in /proc, on every platform that Go runs Linux on.
const tick = 10 * time.Millisecond

func (t *table) usage(pid int) (cpu time.Duration, memory int64, alive bool) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, false
	}
	stat, err := p.Stat()
	if err != nil || t.known[pid] != (process{stat.PPID, stat.Session}) { // its id may have passed to another
		delete(t.known, pid)
		return 0, 0, false
	}
	return time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick, held(p), true
}

func held(p procfs.Proc) int64 {
	status, _ := p.NewStatus() // one that has just ended holds nothing
	return int64(status.RssAnon + status.RssShmem + status.VmSwap)
}

// Unshared returns Memory with each page that processes share divided among them. That is slow for large processes.
func (u Usage) Unshared() (bytes int64) {
	for _, pid := range u.PIDs {
		p, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		memory := held(p)
		if rollup, err := p.ProcSMapsRollup(); err == nil {
			memory = min(memory, int64(rollup.Pss+rollup.SwapPss))
		}
		bytes += memory
	}
	return bytes
}
