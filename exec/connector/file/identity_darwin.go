package file

import (
	"os"
	"syscall"
)

func birthOf(f *os.File) int64 {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Birthtimespec.Nano()
}

func pathOf(*os.File) string { return "" }

// touchOf returns when a file's text, name or attributes last changed.
func touchOf(info os.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctimespec.Nano() }
