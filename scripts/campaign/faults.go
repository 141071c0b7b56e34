//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gale/gale/scripts/campaign/verdict"
)

// fault is one kind of trouble. Strike begins it on a node, and returns what ends it.
type fault struct {
	name string
	// destroys means that some of the node's data is gone afterwards.
	destroys bool
	strike   striker
}

type striker func(c *cluster, n *node, dice *rand.Rand) (heal func() error, err error)

// alone reports whether it strikes several nodes, and so has a round to itself.
func (f fault) alone() bool { return f.name == "power-cut-everywhere" || f.name == "wipe-two" }

// errNoTarget is for a fault that found nothing to strike, and so does not count.
var errNoTarget = errors.New("nothing to strike")

var faults = []fault{
	{"kill-worker", false, signalWorker(syscall.SIGKILL)},
	{"kill-daemon", false, killDaemon},
	{"kill-node", false, killNode},
	{"pause-worker", false, signalWorker(syscall.SIGSTOP)},
	{"pause-daemon", false, pause(func(*node) []int { return nil })},
	{"pause-node", false, pause((*node).workers)},
	{"cut-both-ways", false, impair(1, 0, touches)},
	{"cut-inward", false, impair(1, 0, func(host, _, to int) bool { return to == host })},
	{"cut-outward", false, impair(1, 0, func(host, from, _ int) bool { return from == host })},
	{"cut-from-some", false, impair(1, 0, func(host, from, to int) bool { return touches(host, from, to) && (from+to)%2 == 1 })},
	{"loss", false, impair(0.25, 0, touches)},
	{"delay", false, impair(0, 300*time.Millisecond, touches)},
	{"full-disk", false, fillDisk},
	{"stalled-disk", false, stallDisk},
	{"slow-disk", false, slowDisk},
	{"io-errors", false, failDisk},
	{"clock-jump", false, jumpClock},
	{"clock-drift", false, driftClock},
	{"power-cut", false, cutPower},
	{"power-cut-everywhere", false, cutAllPower},
	{"rebalance", false, rebalance},
	{"apply", false, apply},
	{"savepoint", false, savepoint},
	{"rewind", false, rewind},
	{"swap", false, swap},
	{"damage-raft-log", true, damage("raft/log.db")},
	{"damage-snapshot", true, damage("raft/snapshots/*/*")},
	{"damage-state", true, damage("state/db/*")},
	{"damage-blob", true, damage("blobs/*")},
	{"damage-json", true, damage("*.json")},
	{"wipe", true, wipe},
	{"wipe-two", true, wipeTwo},
	{"join-and-remove", true, joinAndRemove},
}

func killDaemon(c *cluster, n *node, _ *rand.Rand) (func() error, error) {
	n.killDaemon()
	return func() error { return c.start(n) }, nil
}

func killNode(c *cluster, n *node, _ *rand.Rand) (func() error, error) {
	n.crash()
	return func() error { return c.start(n) }, nil
}

func wipe(c *cluster, n *node, _ *rand.Rand) (func() error, error) {
	return func() error { return c.start(n) }, n.wipe()
}

func wipeTwo(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	other := c.members[(slices.Index(c.members, n)+1+dice.IntN(clusterSize-1))%clusterSize]
	other.crash()
	return func() error { return c.start(n, other) }, errors.Join(n.wipe(), other.wipe())
}

func resume(pids []int) func() error {
	return func() error {
		signal(pids, syscall.SIGCONT)
		return nil
	}
}

// signalWorker strikes a worker on any node, since not every node has one.
func signalWorker(with syscall.Signal) striker {
	return func(c *cluster, _ *node, dice *rand.Rand) (func() error, error) {
		var pids []int
		for _, n := range c.members {
			pids = append(pids, n.workers()...)
		}
		if len(pids) == 0 {
			return nil, errNoTarget
		}
		pids = []int{pids[dice.IntN(len(pids))]}
		signal(pids, with)
		return resume(pids), nil
	}
}

// pause stops the daemon, and some other processes with it.
func pause(others func(*node) []int) striker {
	return func(_ *cluster, n *node, _ *rand.Rand) (func() error, error) {
		pids := append(others(n), n.daemon.Process.Pid)
		signal(pids, syscall.SIGSTOP)
		return resume(pids), nil
	}
}

func touches(host, from, to int) bool { return from == host || to == host }

func impair(loss float64, delay time.Duration, affects func(host, from, to int) bool) striker {
	return func(c *cluster, n *node, _ *rand.Rand) (func() error, error) {
		return c.network.impair(impairment{func(from, to int) bool { return affects(n.host, from, to) }, loss, delay}), nil
	}
}

// meanwhile runs a command while the round's other fault lasts. That may make it fail, which must do no harm either.
func meanwhile(c *cluster, through *node, args ...string) (func() error, error) {
	done := make(chan error, 1)
	go func() { done <- c.command(through, args...) }()
	return func() error {
		if err := <-done; err != nil {
			log.Printf("  %.300s", err)
		}
		return nil
	}, nil
}

func rebalance(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	return meanwhile(c, n, "rebalance", topologies[dice.IntN(2)], "-w", "3", "-n", fmt.Sprint(2+dice.IntN(3)), "-e", fmt.Sprint("sift=", 2+dice.IntN(3)))
}

func swap(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	name := topologies[dice.IntN(len(topologies))]
	return meanwhile(c, n, append([]string{"swap", name, "-w", "3"}, c.version(name)...)...)
}

// apply deploys a version that differs only in a key of its config.
func apply(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	return meanwhile(c, n, append([]string{"apply", "--wait", "3", "-c", fmt.Sprint("edition=", dice.IntN(3))}, c.version(topologies[dice.IntN(2)])...)...)
}

func savepoint(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	args := []string{"savepoint", verdict.Exact, fmt.Sprint("point", dice.IntN(3))}
	if dice.IntN(2) == 0 {
		args = append(args, "--delete")
	}
	return meanwhile(c, n, args...)
}

// rewind goes back to the last savepoint before a time in the last minute, and every swap and rewind leaves one.
func rewind(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	return meanwhile(c, n, "rewind", verdict.Rewound, "-w", "3", "--to", time.Now().Add(-time.Duration(dice.IntN(60))*time.Second).Format(time.RFC3339))
}

// joinAndRemove has a sixth node join, and then retires a member as the manual says.
func joinAndRemove(c *cluster, n *node, _ *rand.Rand) (func() error, error) {
	return func() error {
		newcomer := c.spare
		c.members[slices.Index(c.members, n)], c.spare = newcomer, n
		err := await(verdict.Patience, func() error {
			for _, member := range c.members {
				if err := c.revive(member); err != nil {
					return err
				}
			}
			if err := c.command(newcomer, "drain", n.id); err != nil {
				return err
			}
			return c.command(newcomer, "remove", n.id)
		})
		return errors.Join(err, n.wipe())
	}, c.start(c.spare)
}

// damage crashes a node, and cuts one of its files short or overwrites a part of it.
func damage(pattern string) striker {
	return func(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
		if len(filesOf(n, pattern)) == 0 {
			return nil, errNoTarget
		}
		n.crash()
		paths := filesOf(n, pattern)
		path := paths[dice.IntN(len(paths))]
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		// A file may end in room that is set aside, where damage would be no test.
		used := len(content)
		for used > 1 && content[used-1] == 0 {
			used--
		}
		at := dice.IntN(used) * min(1, dice.IntN(6))
		if dice.IntN(2) == 0 {
			content = content[:at]
			log.Printf("  cut %s at byte %d of %d", path, at, used)
		} else {
			end := min(used, at+1<<dice.IntN(14))
			for i := at; i < end; i++ {
				content[i] ^= byte(1 + dice.IntN(255))
			}
			log.Printf("  overwrote bytes %d to %d of %s", at, end, path)
		}
		n.damaged = append(n.damaged, path)
		return func() error { return c.start(n) }, os.WriteFile(path, content, 0)
	}
}

func filesOf(n *node, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(n.dir, pattern)) // the patterns are sound
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Mode()&fs.ModeType != 0 || info.Size() == 0
	})
}
