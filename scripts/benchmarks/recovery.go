//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/node/api"
)

const (
	recoveryNodes = 3
	recoveryName  = "recovery"
)

var (
	workerLost = disturbed("gale losing a worker", func(s scene) error { return s.killWorkers(s.follower) })
	nodeLost   = disturbed("gale losing a node", func(s scene) error { return s.killNode(s.follower) })
	leaderLost = disturbed("gale losing the leader's node", func(s scene) error { return s.killNode(s.leader) })
	swapped    = disturbed("gale in a swap", func(s scene) error {
		_, err := s.bystander.gale(append([]string{"swap", recoveryName, s.bystander.bench.path("jobs"), "--"}, s.flags...)...)
		return err
	})
)

// scene is three nodes that each have a worker. Nothing happens to the bystander.
type scene struct {
	leader, follower, bystander *node
	ids                         map[*node]string
	workers                     []api.Worker
	flags                       []string
}

func (s scene) killNode(n *node) error { return errors.Join(n.Process.Kill(), s.killWorkers(n)) }

func (s scene) killWorkers(n *node) error {
	i := slices.IndexFunc(s.workers, func(w api.Worker) bool { return w.Node == s.ids[n] && w.PID > 0 })
	if i < 0 {
		return fmt.Errorf("node %s has no worker", s.ids[n])
	}
	return syscall.Kill(s.workers[i].PID, syscall.SIGKILL)
}

// disturbed measures the longest gap in the acks of any spout task, in a run that a fault interrupts and that must lose nothing.
func disturbed(name string, fault func(scene) error) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		s, err := b.setScene(t)
		if err == nil {
			err = t.awaitAcks(time.Now().Add(2 * time.Second))
		}
		if err == nil {
			err = fault(s)
		}
		if err == nil { // long enough for a second gap to show
			err = errors.Join(t.awaitAcks(time.Now().Add(time.Second)), t.awaitAcks(time.Now().Add(time.Duration(b.seconds)*time.Second)))
		}
		if err == nil {
			_, err = s.bystander.gale("kill", recoveryName)
		}
		if err != nil {
			return sample{}, err
		}
		var gap int64
		for task := range recoveryNodes {
			acks := t.journal("acks", task)
			for i := 1; i < len(acks); i++ {
				gap = max(gap, acks[i]-acks[i-1])
			}
			if err := checkNoneLost(t.journal("seen", task)); err != nil {
				return sample{}, err
			}
		}
		return sample{Gap: time.Duration(gap).Seconds()}, nil
	}}
}

func (b *bench) setScene(t *trial) (s scene, err error) {
	s.flags = []string{"-job", "recovery", "-out", t.folder, "-tasks", fmt.Sprint(recoveryNodes), "-rate", "500"}
	nodes, err := b.startCluster(t, recoveryNodes)
	if err == nil {
		err = nodes[0].submit(recoveryName, recoveryNodes, s.flags)
	}
	if err != nil {
		return s, err
	}
	status, statusErr := ask[api.Status](nodes[0], "status", recoveryName)
	listed, nodesErr := ask[[]api.Node](nodes[0], "nodes")
	s.workers, s.ids = status.Workers, map[*node]string{}
	for _, l := range listed {
		n := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.address == l.Address })]
		if s.ids[n] = l.ID; l.Leader {
			s.leader = n
		} else {
			s.follower, s.bystander = n, s.follower
		}
	}
	if s.leader == nil {
		return s, errors.Join(statusErr, nodesErr, errors.New("there is no leader"))
	}
	return s, statusErr
}

// awaitAcks waits until every spout task has had an ack after a time.
func (t *trial) awaitAcks(after time.Time) error {
	time.Sleep(time.Until(after))
	return t.until("the acks did not come", func() bool {
		for task := range recoveryNodes {
			if acks := t.journal("acks", task); len(acks) == 0 || acks[len(acks)-1] < after.UnixNano() {
				return false
			}
		}
		return true
	})
}

// journal returns the numbers that a task has written so far.
func (t *trial) journal(kind string, task int) (numbers []int64) {
	text, _ := os.ReadFile(filepath.Join(t.folder, fmt.Sprint(kind, "-", task))) // there is none until the task opens
	for line := range strings.Lines(string(text)) {
		if n, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64); err == nil && strings.HasSuffix(line, "\n") {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// checkNoneLost requires each spout task's numbers to run from its first without a hole.
func checkNoneLost(seen []int64) error {
	slices.Sort(seen)
	for _, n := range seen {
		if _, found := slices.BinarySearch(seen, n-recoveryNodes); !found && n >= recoveryNodes {
			return fmt.Errorf("%d was lost", n-recoveryNodes)
		}
	}
	if len(seen) == 0 {
		return errors.New("a bolt task saw nothing")
	}
	return nil
}
