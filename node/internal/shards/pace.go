package shards

import (
	"io"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// A transfer rests for a multiple of the time that it works, so it leaves the cores and disks at both ends to commits, the more so the busier they are.
const (
	repairRest, moveRest = 1, 4
	// longestRest is well under stallLimit.
	longestRest = 3 * time.Second
)

// restFor returns the multiple for a shard: less if it lacks a copy than if one only moves.
func restFor(state *fsm.State, shard conf.Shard, alive []string) int {
	nodes := usable(state, alive)
	if sound := slices.DeleteFunc(slices.Clone(shard.Holders), func(node string) bool { return !slices.Contains(nodes, node) }); len(sound) < state.Copies() {
		return repairRest
	}
	return moveRest
}

// paced rests after each write. The sender does so, and not the receiver, so that no data waits in the connection that commits share.
type paced struct {
	io.Writer
	rest  int
	since time.Time
}

func (p *paced) Write(data []byte) (int, error) {
	n, err := p.Writer.Write(data)
	if err == nil {
		time.Sleep(min(time.Duration(p.rest)*time.Since(p.since), longestRest))
	}
	p.since = time.Now()
	return n, err
}
