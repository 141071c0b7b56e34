package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"sync"
)

var bootID = sync.OnceValue(func() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the start time alone must do
	return bytes.TrimSpace(id)
})

// birth identifies the live process with that PID, across reboots. It is "" if there is none.
func birth(pid int) string {
	const state, threads, startTime = 0, 17, 19 // counted from the field after the command's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTime || string(fields[state]) == "Z" && string(fields[threads]) == "1" {
		return ""
	}
	return fmt.Sprintf("%s/%s", bootID(), fields[startTime])
}
