package proctree

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// table holds the last answer of ps, since without cgo the system tells only ps what other processes use.
type table struct{ used map[int]Usage }

func (t *table) list() map[int]process {
	listing, _ := exec.Command("/bin/ps", "-axo", "pid=,ppid=,pgid=,rss=,time=").Output() // without it nothing can be measured
	all := map[int]process{}
	t.used = map[int]Usage{}
	for line := range strings.Lines(string(listing)) {
		var pid, minutes int
		var p process // its group stands in for its session
		var kib int64
		var seconds float64
		if _, err := fmt.Sscanf(line, "%d %d %d %d %d:%f", &pid, &p.parent, &p.session, &kib, &minutes, &seconds); err == nil {
			all[pid], t.used[pid] = p, Usage{CPU: time.Duration((float64(minutes)*60 + seconds) * float64(time.Second)), Memory: kib << 10}
		}
	}
	return all
}

func (t *table) usage(pid int) (cpu time.Duration, memory int64, alive bool) {
	used, alive := t.used[pid]
	return used.CPU, used.Memory, alive
}

// Unshared is Memory, since the system does not say what is shared.
func (u Usage) Unshared() int64 { return u.Memory }
