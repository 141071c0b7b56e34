package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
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
