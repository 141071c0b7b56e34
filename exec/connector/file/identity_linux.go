package file

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// birthOf returns when a file was made, in nanoseconds, or 0 if its file system does not say.
func birthOf(f *os.File) int64 {
	var stat unix.Statx_t
	if err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat); err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}

// pathOf returns where an open file is now, or "" if the system does not say.
func pathOf(f *os.File) string {
	path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
	return path
}

// touchOf returns when a file's text, name or attributes last changed.
func touchOf(info os.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
