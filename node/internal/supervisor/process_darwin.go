package supervisor

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// The states of a process.
const suspended, zombie = 4, 5

// startTime identifies the live process with that PID, across reboots. It is "" if there is none.
func startTime(pid int) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return ""
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
}

// stopped reports whether a process has stopped or ended.
func stopped(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || info.Proc.P_stat == suspended || info.Proc.P_stat == zombie
}

func ownNiceness() int {
	nice, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // it cannot fail for the caller
	return nice
}

// These are Linux's.
func lowerSession(int, int) {}
func offerToOOMKiller(int)  {}
func machineKills() int     { return 0 }
