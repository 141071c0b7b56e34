//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gale/gale/scripts/internal/tun"
)

// Host h has the address 192.0.2.h. The campaign is the last, and no fault touches its packets.
const (
	machines = 6
	operator = machines + 1
)

func hostAddress(host int) string { return fmt.Sprint("192.0.2.", host) }

// impairment is what happens to the packets on some paths.
type impairment struct {
	affects func(from, to int) bool
	loss    float64
	// delay is the most that a packet waits. Each waits at least half of it, so some overtake others.
	delay time.Duration
}

// network carries packets between the hosts' tunnel devices. It has no link to the machine's own network.
type network struct {
	tunnels     [operator + 1]*os.File
	mu          sync.Mutex
	impairments []*impairment
}

// connect gives a host its device, in a new namespace unless it is the operator. It returns how to run a command there.
func (w *network) connect(host int) (enter []string, err error) {
	device := fmt.Sprint("host", host)
	if w.tunnels[host], err = tun.Open(device); err != nil {
		return nil, err
	}
	if host != operator {
		holder := exec.Command("sleep", "infinity")
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		if err := holder.Start(); err != nil {
			return nil, err
		}
		pid := strconv.Itoa(holder.Process.Pid)
		enter = []string{"nsenter", "--target", pid, "--net"}
		if err := call("ip", "link", "set", device, "netns", pid); err != nil {
			return nil, err
		}
	}
	script := fmt.Sprintf("ip link set lo up && ip link set %s up txqueuelen 5000 && ip address add %s/24 dev %[1]s", device, hostAddress(host))
	return enter, call(slices.Concat(enter, []string{"sh", "-c", script})...)
}

// carry delivers what one host sends. Every host must be connected first.
func (w *network) carry(from int) {
	for buffer := make([]byte, 1500); ; {
		size, err := w.tunnels[from].Read(buffer)
		if err != nil {
			return
		}
		to := int(buffer[19]) // the last byte of an IPv4 destination
		if buffer[0]>>4 != 4 || to < 1 || to > operator {
			continue
		}
		deliver := func(packet []byte) { _, _ = w.tunnels[to].Write(packet) } // one more loss
		switch lost, delay := w.fate(from, to); {
		case lost:
		case delay > 0:
			packet := slices.Clone(buffer[:size])
			time.AfterFunc(delay, func() { deliver(packet) })
		default:
			deliver(buffer[:size])
		}
	}
}

func (w *network) fate(from, to int) (lost bool, delay time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, i := range w.impairments {
		if from != operator && to != operator && i.affects(from, to) {
			lost, delay = lost || rand.Float64() < i.loss, delay+i.delay/2+rand.N(i.delay/2+1)
		}
	}
	return lost, delay
}

func (w *network) impair(i impairment) (heal func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.impairments = append(w.impairments, &i)
	return func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.impairments = slices.DeleteFunc(w.impairments, func(other *impairment) bool { return other == &i })
		return nil
	}
}
