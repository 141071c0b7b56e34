package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

var bootID = sync.OnceValue(func() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the start time alone must do
	return bytes.TrimSpace(id)
})

// The fields of a stat file, counted from the one after the command's name.
const statState, statThreads, statStart = 0, 17, 19

// statFields returns none for a process that is gone.
func statFields(path string) [][]byte {
	stat, _ := os.ReadFile(path)
	return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
}

// startTime identifies the live process with that PID, across reboots. It is "" if there is none.
func startTime(pid int) string {
	fields := statFields(fmt.Sprintf("/proc/%d/stat", pid))
	if len(fields) <= statStart || string(fields[statState]) == "Z" && string(fields[statThreads]) == "1" {
		return ""
	}
	return fmt.Sprintf("%s/%s", bootID(), fields[statStart])
}

// stopped reports whether every thread of a process has stopped or ended.
func stopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // only a wrong pattern fails
	return !slices.ContainsFunc(threads, func(path string) bool {
		fields := statFields(path)
		return len(fields) > 0 && !bytes.ContainsAny(fields[statState], "TtZX")
	})
}

// ownNiceness undoes the offset with which Linux returns it.
func ownNiceness() int {
	priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0) // it cannot fail for the caller
	return 20 - priority
}

// lowerSession is for kernels that share the CPU among sessions first, where a process's own niceness counts only within its session.
// Without privileges, a machine takes ten such changes a second.
func lowerSession(pid, nice int) {
	go func() {
		for range 100 {
			if !errors.Is(os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", pid), fmt.Append(nil, nice), 0), syscall.EAGAIN) {
				return
			}
			time.Sleep(interval)
		}
	}()
}

// offerToOOMKiller has the kernel kill a process before the daemon. Among such processes it still takes the largest.
func offerToOOMKiller(pid int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0) // raising it needs no privilege
}

// machineKills counts the processes that the kernel has killed for want of memory.
func machineKills() (count int) {
	counts, _ := os.ReadFile("/proc/vmstat") // then none is known
	_, rest, _ := bytes.Cut(counts, []byte("\noom_kill "))
	_, _ = fmt.Sscan(string(rest), &count)
	return count
}
