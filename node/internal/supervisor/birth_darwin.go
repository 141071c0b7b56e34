package supervisor

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// birth identifies the live process with that PID, across reboots. It is "" if there is none.
func birth(pid int) string {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return ""
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
}
