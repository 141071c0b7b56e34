package nimbus

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/stats"
)

// silence is node b, whose daemon falls silent now, and which gossip gives up a second later.
type silence struct {
	*world
	prober
	workerLives atomic.Bool
}

func newSilence(t *testing.T, heardBefore bool) *silence {
	s, began := &silence{world: activeWorld(t)}, time.Now()
	since := func(node string, delay time.Duration) time.Duration {
		if node != "b" {
			return 0
		}
		return max(time.Since(began)-delay, 0)
	}
	s.Nimbus = Nimbus{
		DeadFor:   func(node string) time.Duration { return since(node, time.Second) },
		Lost:      func(node string) bool { return heardBefore && since(node, time.Second) > 0 },
		SilentFor: func(node string) time.Duration { return since(node, 0) },
		WorkerAnswers: func(ctx context.Context, _, _ string) bool {
			if s.workerLives.Load() {
				return true
			}
			<-ctx.Done()
			return false
		},
	}
	t.Cleanup(s.asking.Wait)
	return s
}

// expectAfter runs rounds for a time, in which the other worker is linked to it or not.
func (s *silence) expectAfter(wait time.Duration, linked, moved bool) {
	s.t.Helper()
	for end := time.Now().Add(wait); time.Now().Before(end); time.Sleep(interval) {
		answering, gone := s.look(s.t.Context(), s.state)
		s.view = s.viewWithout(s.state, gone)
		if s.answering = answering; linked {
			s.round(ready)
		} else {
			s.round(unlinked)
		}
	}
	if a := s.run().Assignment; (a.Generation > 1) != moved || a.Generation > 2 {
		s.t.Fatalf("the assignment is %+v", a)
	}
}

func TestTasksMoveAsSoonAsGossipGivesUpANodeWhoseWorkersAreSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSilence(t, true)
		s.expectAfter(time.Second, true, false)
		s.expectAfter(2*interval, true, true)
		if s.expectAfter(time.Second, true, true); s.alive["b"] {
			t.Error("with no worker left to probe, the node counts as alive again")
		}
	})
}

func TestAWorkerThatHasAnsweredMayMissAProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSilence(t, true)
		for range 5 {
			s.workerLives.Store(true)
			s.expectAfter(time.Second, false, false)
			s.workerLives.Store(false)
			s.expectAfter(time.Second, false, false)
		}
		s.expectAfter(maxMisses*probeLimit, true, true)
	})
}

func TestANodeThatHasYetToBeFoundGetsTimeToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSilence(t, false)
		s.expectAfter(time.Second+deathGrace, false, false)
		s.expectAfter(2*interval, false, true)
	})
}

func TestAWaitForFiguresEndsOnceTheirNodeIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newSilence(t, true), time.Now()
		s.Gather = func(ctx context.Context, _ []fsm.Run, _ func(string) bool) stats.Figures {
			<-ctx.Done()
			return nil
		}
		if s.gather(t.Context(), &s.prober, s.view, nil); time.Since(began) > time.Second+interval || !s.gone["b"] {
			t.Errorf("after %s, %v are gone", time.Since(began), s.gone)
		}
	})
}
