//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/scripts/campaign/verdict"
)

// firstSavepoint is taken before any fault, and rewound to after all.
const firstSavepoint = "first"

type campaign struct {
	*cluster
	feed         feed
	acked, exact *tail
	evidence     verdict.Evidence
	// struck counts the faults by name.
	struck       map[string]int
	total, pairs int
}

func run(o options) error {
	only, err := regexp.Compile(o.only)
	if err != nil {
		return err
	}
	plan := planner{dice: rand.New(rand.NewPCG(o.seed, 0))}
	if plan.all = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !only.MatchString(f.name) }); len(plan.all) == 0 {
		return fmt.Errorf("no fault matches %q", o.only)
	}
	if o.dir, err = makeFolder(o.dir); err != nil {
		return err
	}
	log.Printf("seed %d, in %s", o.seed, o.dir)
	c := &campaign{acked: newTail(o.dir, verdict.Acked+".journal"), exact: newTail(o.dir, verdict.Exact+".out"), struck: map[string]int{}}
	c.feed.path = filepath.Join(o.dir, "offered")
	if c.cluster, err = startCluster(o); err != nil {
		return err
	}
	err = c.conduct(&plan)
	for _, n := range c.members {
		err = errors.Join(err, n.keepLogs(), os.Remove(n.image()))
	}
	err = errors.Join(err, os.Remove(c.spare.image()))
	return err
}

func makeFolder(parent string) (dir string, err error) {
	if parent, err = filepath.Abs(parent); err == nil {
		err = os.MkdirAll(parent, 0o700)
	}
	if err == nil {
		dir, err = os.MkdirTemp(parent, "")
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir) // as /proc shows it
}

func (c *campaign) conduct(plan *planner) error {
	if err := c.feed.offer(0); err != nil {
		return err
	}
	for _, name := range topologies {
		if err := c.command(c.members[0], append([]string{"submit"}, c.version(name)...)...); err != nil {
			return err
		}
	}
	stop, began := c.feed.start(c.rate), time.Now()
	err := c.settle(int64(c.rate))
	if err == nil {
		err = c.command(c.members[0], "savepoint", verdict.Rewound, firstSavepoint)
	}
	for err == nil && (c.total < c.faults || time.Since(began) < c.length) {
		err = c.play(plan.next())
	}
	lasted := time.Since(began)
	if err = errors.Join(err, stop()); err != nil {
		log.Print("ending early: ", err)
	}
	if gathering := c.gather(); gathering != nil {
		return errors.Join(err, gathering)
	}
	c.evidence.Plant(c.plantLoss, c.plantRepeat)
	c.summarize(lasted)
	if broken := slices.Concat(verdict.Judge(c.evidence), c.findings); len(broken) > 0 {
		return errors.Join(err, errors.New(strings.Join(broken, "\n")))
	}
	if err == nil {
		log.Print("every promise was kept")
	}
	return err
}

func (c *campaign) play(r round) error {
	var heals []func() error
	for _, b := range r.blows {
		n := c.members[b.member]
		heal, err := b.strike(c.cluster, n, b.dice)
		if errors.Is(err, errNoTarget) {
			continue
		} else if err != nil {
			return fmt.Errorf("%s on %s: %w", b.name, n, err)
		}
		heals = append(heals, heal)
		c.struck[b.name]++
		c.total++
		log.Printf("fault %d: %s on %s for %s", c.total, b.name, n, r.hold)
	}
	c.pairs += len(heals) / 2
	time.Sleep(r.hold)
	// A command may be waiting for the other fault to end, so they heal at once. Only a change of members comes after.
	healing := make(chan error)
	last := func() error { return nil }
	if len(heals) > 0 && r.blows[0].name == "join-and-remove" {
		last, heals = heals[0], heals[1:]
	}
	for _, heal := range heals {
		go func() { healing <- heal() }()
	}
	var err error
	for range heals {
		err = errors.Join(err, <-healing)
	}
	if err = errors.Join(err, last()); err != nil {
		return err
	}
	healed := time.Now()
	err = c.settle(c.feed.offered.Load() + 1)
	c.evidence.Recoveries = append(c.evidence.Recoveries, time.Since(healed))
	log.Printf("  whole after %.1f s", time.Since(healed).Seconds())
	return err
}

// settle waits until the numbers below count have arrived, and the cluster could take the loss of any two nodes.
func (c *campaign) settle(count int64) error {
	told := time.Now()
	checks := []func() error{
		c.checkNodes,
		func() error { return cmp.Or(c.acked.reached(count), c.exact.reached(count)) },
		c.checkCopies,
		c.checkSavepoints,
		c.checkTopologies,
	}
	err := await(verdict.Patience, func() error {
		for _, check := range checks {
			if err := check(); err != nil {
				if time.Since(told) > 10*time.Second {
					told = time.Now()
					log.Printf("  waiting: %.700s", err)
				}
				return err
			}
		}
		return nil
	})
	for _, n := range c.members {
		n.starved = false
	}
	return err
}

func (c *campaign) gather() error {
	e := &c.evidence
	e.Offered = c.feed.offered.Load()
	if !slices.ContainsFunc(e.Recoveries, func(d time.Duration) bool { return d >= verdict.Patience }) {
		began := time.Now()
		if err := c.settle(e.Offered); err != nil {
			e.Recoveries = append(e.Recoveries, time.Since(began))
		}
	}
	err := await(verdict.Patience, func() (err error) {
		e.Tallies, err = c.tallies(verdict.Exact, e.Offered)
		return err
	})
	if err != nil {
		return err
	}
	if e.Rewound = c.caughtUp(); maps.Equal(e.Rewound, e.Tallies) {
		if err := await(verdict.Patience, func() error { return c.command(c.members[0], "rewind", verdict.Rewound, "--to", firstSavepoint) }); err != nil {
			return err
		}
		e.Rewound = c.caughtUp()
	}
	resumed := newTail(c.dir, verdict.Exact+".journal")
	if err := errors.Join(c.retire(e), c.autopsy(e), c.acked.read(), c.exact.read(), resumed.read()); err != nil {
		return err
	}
	if e.Windows, err = readWindows(filepath.Join(c.dir, verdict.Exact+".windows")); err != nil {
		return err
	}
	for _, t := range []*tail{c.acked, c.exact} {
		if err := t.checkUnchanged(); err != nil {
			c.findings = append(c.findings, err.Error())
		}
	}
	// A transaction's output is written after its position is saved, so those positions are held against all of the output.
	e.Acked.Events, e.Exact.Events = c.acked.events, slices.Concat(c.exact.events, resumed.events)
	return nil
}

// caughtUp returns the state of the topology that is rewound, which has no output to show that it has caught up.
func (c *campaign) caughtUp() (tallies map[int64]verdict.Tally) {
	_ = await(verdict.Patience, func() (err error) { // what stays wrong is evidence
		if tallies, err = c.tallies(verdict.Rewound, c.evidence.Offered); err == nil && !maps.Equal(tallies, c.evidence.Tallies) {
			return errors.New("it is behind")
		}
		return err
	})
	return tallies
}

func (c *campaign) summarize(lasted time.Duration) {
	e := c.evidence
	log.Printf("%d faults in %s, with %d pairs: %v", c.total, lasted.Round(time.Second), c.pairs, c.struck)
	log.Printf("daemons that stopped by themselves: %v", c.stops)
	arrivals := len(slices.DeleteFunc(slices.Clone(e.Acked.Events), func(event verdict.Event) bool { return event.Resumed }))
	log.Printf("%d numbers for each topology; %s had %d outcomes", e.Offered, verdict.Acked, arrivals+len(e.Acked.Rejected))
	if times := slices.Sorted(slices.Values(e.Recoveries)); len(times) > 0 {
		log.Printf("whole after a median of %.1f s, and at most %.1f s", times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
	log.Printf("%d replicated things compared; the largest daemon holds %d MiB", len(e.Replicas), slices.Max(e.Memory)>>20)
}
