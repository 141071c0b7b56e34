package nimbus

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gale/gale/consensus/fsm"
)

const (
	// doubtAfter is how long a node may leave Raft's heartbeats unanswered before its workers are probed.
	// So by the time that gossip gives the node up, it is known whether they are gone too.
	doubtAfter = 200 * time.Millisecond
	// maxDoubted is the most nodes that are doubted on that ground. With more, the delay is likely the leader's own.
	maxDoubted = 8
	// probeLimit is how long a worker has to answer a probe, and the time from one to the next.
	probeLimit = 600 * time.Millisecond
	// maxMisses is how many probes in a row make a worker silent that has answered one. For any other, one does.
	maxMisses = 3
)

// suspect is a worker on a silent node, which may have outlived its daemon.
type suspect struct{ run, address string }

// suspects lists a run's workers on dead nodes, if they have tasks to lose, or must be gone before another version may take over.
func (v view) suspects(run fsm.Run) (suspects []suspect) {
	if !v.onDeadNode(run) {
		return nil
	}
	if next, _ := v.state.Successor(run.ID); !hasEmitted(run) && (run.Phase != fsm.Stopping || next.Phase != fsm.Standby) {
		return nil
	}
	for _, w := range run.Assignment.Workers {
		if v.missing(w.Node) {
			suspects = append(suspects, suspect{run.ID, run.Endpoints[w.ID].Address})
		}
	}
	return suspects
}

func (v view) answers(s suspect) bool { return v.answering[s] }

// doubted returns the nodes whose workers are to be probed.
func (n Nimbus) doubted(state *fsm.State) map[string]bool {
	doubted, slow := map[string]bool{}, map[string]bool{}
	for id := range state.Nodes {
		switch {
		case state.Retired(id):
		case n.DeadFor(id) > 0:
			doubted[id] = true
		case n.SilentFor(id) >= doubtAfter:
			slow[id] = true
		}
	}
	if len(slow) <= maxDoubted {
		maps.Copy(doubted, slow)
	}
	return doubted
}

// prober asks workers whether they are alive, and never keeps the loop waiting.
type prober struct {
	Nimbus
	asking sync.WaitGroup
	// gone holds the nodes that gossip has given up, and whose workers were all silent too.
	gone map[string]bool

	mu     sync.Mutex
	probes map[suspect]*probe
}

type probe struct {
	began          time.Time
	busy, answered bool
	misses         int
}

func (p *probe) silent() bool { return p.misses >= maxMisses || p.misses > 0 && !p.answered }

// look starts the probes that are due, and returns the suspects that are not known to be silent, and the nodes that are gone.
func (p *prober) look(ctx context.Context, state *fsm.State) (answering map[suspect]bool, gone map[string]bool) {
	doubted := p.doubted(state)
	p.mu.Lock()
	defer p.mu.Unlock()
	answering, allSilent, probes := map[suspect]bool{}, map[string]bool{}, map[suspect]*probe{}
	for _, run := range state.Runs {
		for _, w := range run.Assignment.Workers {
			if !doubted[w.Node] || !hasEmitted(run) && run.Phase != fsm.Stopping {
				continue
			}
			s := suspect{run.ID, run.Endpoints[w.ID].Address}
			probes[s] = cmp.Or(probes[s], p.probes[s], new(probe))
			p.ask(ctx, s, probes[s])
			answering[s] = !probes[s].silent()
			soFar, seen := allSilent[w.Node]
			allSilent[w.Node] = !answering[s] && (soFar || !seen)
		}
	}
	gone = map[string]bool{}
	for id := range doubted {
		if silent, hasWorkers := allSilent[id]; p.Lost(id) && (silent || !hasWorkers && p.gone[id]) {
			gone[id] = true
		}
	}
	p.probes, p.gone = probes, gone
	return answering, gone
}

// ask needs mu.
func (p *prober) ask(ctx context.Context, s suspect, last *probe) {
	if last.busy || time.Since(last.began) < probeLimit {
		return
	}
	last.busy, last.began = true, time.Now()
	p.asking.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, probeLimit)
		defer cancel()
		answered := p.WorkerAnswers(ctx, s.run, s.address)
		p.mu.Lock()
		defer p.mu.Unlock()
		last.busy = false
		if answered {
			last.answered, last.misses = true, 0
		} else {
			last.misses++
		}
	})
}
