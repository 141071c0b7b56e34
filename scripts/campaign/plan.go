//go:build linux

package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// blow is one fault on one member. Dice decides the fault's details.
type blow struct {
	fault
	member int
	dice   *rand.Rand
}

// round is one or two blows, which heal together.
type round struct {
	blows []blow
	hold  time.Duration
}

// planner deals faults as from a pack of cards, so that even a short campaign has many kinds.
type planner struct {
	dice      *rand.Rand
	all, pack []fault
}

func (p *planner) draw() fault {
	if len(p.pack) == 0 {
		p.pack = slices.Clone(p.all)
		p.dice.Shuffle(len(p.pack), func(i, j int) { p.pack[i], p.pack[j] = p.pack[j], p.pack[i] })
	}
	return p.pack[0]
}

// next never asks for more than gale promises to survive. A round has at most one fault that destroys data, and that comes first:
// after another fault, that node might hold the only copy.
func (p *planner) next() (r round) {
	members, size := p.dice.Perm(clusterSize), min(2, 1+p.dice.IntN(5))
	for len(r.blows) < size {
		f := p.draw()
		if len(r.blows) == 1 && (f.destroys && r.blows[0].destroys || f.alone() || r.blows[0].alone()) {
			break
		}
		p.pack = p.pack[1:]
		r.blows = append(r.blows, blow{f, members[len(r.blows)], rand.New(rand.NewPCG(p.dice.Uint64(), 0))})
		if f.destroys {
			slices.Reverse(r.blows)
		}
	}
	// Most faults heal before anything moves. Some last until tasks have moved, and votes too.
	r.hold = time.Duration(100+p.dice.IntN(1400)) * time.Millisecond
	if p.dice.IntN(8) == 0 {
		r.hold = time.Duration(5000+p.dice.IntN(11000)) * time.Millisecond
	}
	return r
}
