//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/scripts/campaign/verdict"
	"github.com/gale/gale/transport"
)

const (
	clusterSize = machines - 1
	askLimit    = 5 * time.Second
)

var topologies = []string{verdict.Acked, verdict.Exact, verdict.Rewound}

// cluster is the nodes, and an operator who does only what their messages and the manual say.
type cluster struct {
	options
	token   string
	network network
	members []*node
	spare   *node
	// findings are the times that a node ended without good cause, and stops counts those with one.
	findings []string
	stops    map[string]int
}

func startCluster(o options) (*cluster, error) {
	c := &cluster{options: o, token: transport.NewToken().Reveal(), stops: map[string]int{}}
	if _, err := c.network.connect(operator); err != nil {
		return nil, err
	}
	for host := 1; host <= machines; host++ {
		n := &node{host: host}
		n.dir = filepath.Join(o.dir, n.String())
		var err error
		if n.enter, err = c.network.connect(host); err != nil {
			return nil, err
		}
		if n.client, err = api.NewClient(n.address(), c.token); err != nil {
			return nil, err
		}
		if err := errors.Join(n.newDisk(), n.setClock(0)); err != nil {
			return nil, err
		}
		c.members = append(c.members, n)
	}
	for host := 1; host <= operator; host++ {
		go c.network.carry(host)
	}
	c.members, c.spare = c.members[:clusterSize], c.members[clusterSize]
	if err := c.start(c.members...); err != nil {
		return nil, err
	}
	return c, await(verdict.Patience, c.checkNodes)
}

func (c *cluster) start(nodes ...*node) (err error) {
	var join []string
	for _, member := range c.members {
		join = append(join, member.address())
	}
	for _, n := range nodes {
		err = errors.Join(err, n.start(c.gale, c.token, join))
	}
	return err
}

// command runs gale's client through a node.
func (c *cluster) command(through *node, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), verdict.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.gale, args...)
	cmd.Env = append(os.Environ(), "GALE_TOKEN="+c.token, "GALE_ADDR="+through.address())
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("gale %s: %w: %s", args[0], err, strings.TrimSpace(string(output)))
	}
	return nil
}

// version returns the arguments that submit a topology, or swap it.
func (c *cluster) version(name string) []string {
	if name == verdict.Rewound {
		return []string{c.numbered, "-c", "topology.workers=2", "-c", "topology.state.cache.mb=1", "--", name, c.dir}
	}
	return []string{c.numbered, "-c", "topology.workers=3", "--", name, c.dir}
}

func ask[T any](question func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(context.Background(), askLimit)
	defer cancel()
	return question(ctx)
}

// revive starts a daemon that has ended by itself. If it named a damaged file, its advice is followed first.
func (c *cluster) revive(n *node) error {
	words, ended := n.lastWords()
	if !ended {
		return nil
	}
	last := words[strings.LastIndexByte(words, '\n')+1:]
	log.Printf("  %s stopped (%s): %.300s", n, n.daemon.ProcessState, last)
	// A message may name the folder of a file, where the files make one whole.
	named := slices.ContainsFunc(n.damaged, func(path string) bool {
		return strings.Contains(last, path) || strings.Contains(last, filepath.Dir(path)+" ")
	})
	state := filepath.Join(n.dir, "state")
	var err error
	switch {
	case named && strings.Contains(last, "delete "+state):
		c.stops["named damaged state"]++
		err = os.RemoveAll(state)
	case named && strings.Contains(last, "to join as a new node"):
		c.stops["named a damaged file"]++
		err = n.wipe()
	case n.starved && strings.Contains(words, "no space left on device"):
		c.stops["had a full disk"]++
	default:
		c.findings = append(c.findings, fmt.Sprintf("%s stopped without good cause or advice: see byte %d on of %s", n, n.logStart, n.logFile()))
		log.Print("  FINDING: ", c.findings[len(c.findings)-1])
		if len(n.damaged) > 0 {
			err = n.wipe()
		}
	}
	return errors.Join(err, c.start(n))
}

// checkNodes returns nil if each member sees the five alive and voting, and no other. It revives daemons, and removes nodes that are no more.
func (c *cluster) checkNodes() error {
	var ids []string
	for _, n := range c.members {
		if err := c.revive(n); err != nil {
			return err
		}
	}
	for _, n := range c.members {
		if err := n.readID(); err != nil {
			return err
		}
		ids = append(ids, n.id)
	}
	for _, n := range c.members {
		listed, err := ask(n.client.Nodes)
		if err != nil {
			return fmt.Errorf("%s: %w", n, err)
		}
		for _, l := range listed {
			if !slices.Contains(ids, l.ID) {
				_, err := ask(func(ctx context.Context) (api.Vacated, error) { return n.client.Remove(ctx, l.ID, api.RemoveOptions{}) })
				return errors.Join(fmt.Errorf("%s still lists %s", n, l.ID), err)
			}
		}
		if len(listed) != clusterSize || slices.ContainsFunc(listed, func(l api.Node) bool { return l.Status != api.Alive || !l.Voter || l.Trouble != "" }) {
			return fmt.Errorf("%s sees %+v", n, listed)
		}
	}
	return nil
}

// checkTopologies returns nil if all run whole, with no swap under way, no stray worker and all copies of the state.
func (c *cluster) checkTopologies() error {
	listed, err := ask(c.members[0].client.List)
	if err != nil {
		return err
	}
	var known, running []int
	for _, s := range listed {
		if s.Status != "active" || s.Next != nil || len(s.Waiting) > 0 || s.Stored != nil && s.Stored.Copies < verdict.Copies {
			return fmt.Errorf("%s is %s, with %+v, %+v waiting, and a swap: %t", s.Name, s.Status, s.Stored, s.Waiting, s.Next != nil)
		}
		for _, w := range s.Workers {
			if known = append(known, w.PID); w.State != api.WorkerRunning {
				return fmt.Errorf("%s has the worker %+v", s.Name, w)
			}
		}
	}
	for _, n := range c.members {
		running = append(running, n.workers()...)
	}
	slices.Sort(known)
	if slices.Sort(running); len(listed) != len(topologies) || !slices.Equal(known, running) {
		return fmt.Errorf("%d topologies have the workers %v, and %v run", len(listed), known, running)
	}
	return nil
}
