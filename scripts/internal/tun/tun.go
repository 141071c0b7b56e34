//go:build linux

// Package tun makes the network devices through which the benchmark and the fault campaign delay and drop packets.
package tun

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Open makes a device whose file carries bare IP packets. It lasts until the file is closed.
func Open(name string) (*os.File, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/net/tun: %w", err)
	}
	request, err := unix.NewIfreq(name)
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	return os.NewFile(uintptr(fd), name), err
}
