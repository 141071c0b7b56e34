package child

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// executable names this program even after its file has been replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// adopt makes the guard the parent of every orphan below it, so that none escapes by leaving its group.
func adopt() *syscall.SysProcAttr {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, the group is still killed
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// killAdopted kills one generation at a time, as each leaves the next to the guard.
func killAdopted() {
	for deadline := time.Now().Add(5 * grace); time.Now().Before(deadline); {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); errors.Is(err, syscall.ECHILD) {
			return
		} else if pid > 0 {
			continue
		}
		all, _ := procfs.AllProcs() // the deadline covers a /proc that cannot be read
		for _, p := range all {
			if stat, err := p.Stat(); err == nil && stat.PPID == os.Getpid() {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			}
		}
		time.Sleep(5 * time.Millisecond)
	}
}
