package engine

import (
	"fmt"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/acker"
)

// keepTime enforces the message time-out on what executors cannot see for themselves.
//
// The time-out counts only the time that a task has a tuple, so overload never feeds on its own replays.
// Whoever has a tuple that is merely waiting vouches for its tree at each sweep: edges here, and executors
// for held inputs. A tree that nobody vouches for is failed by the backstop.
func (e *Engine) keepTime() {
	var m acker.Message
	var scratch postScratch
	silent := acker.Cause{Reason: acker.TimedOut, Message: fmt.Sprintf("nothing was heard of the tuple for %s", 2*e.settings.Timeout)}
	blamed := map[*executor]int64{}
	ticker := time.NewTicker(e.sweepPeriod())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-e.ctx.Done():
			return
		}
		for _, x := range e.view.Load().executors {
			for _, edge := range x.edges {
				edge.vouch(&m)
			}
			since := x.busySince.Load()
			if since == 0 || e.now()-time.Duration(since) < e.settings.Timeout {
				delete(blamed, x)
			} else if blamed[x] != since && x.component.Kind == conf.Bolt {
				blamed[x] = since
				x.blame(&m)
			}
		}
		e.post(&m, &scratch)
		e.acker.sweep(silent)
	}
}

// blame fails the input that an executor has spent the whole time-out on.
func (x *executor) blame(m *acker.Message) {
	t := x.tasks[0]
	err := fmt.Errorf("one call has not returned within the time-out of %s", x.settings.Timeout)
	x.mu.Lock()
	if x.current != nil {
		for _, run := range x.current.Runs[x.runIndex.Load():] {
			if run.Source != 0 {
				m.Fail(run.Root, acker.Cause{Reason: acker.TimedOut, Component: x.component.ID, Message: err.Error()})
			}
			if run.Count > 0 {
				t = x.tasks[int(run.To)-x.First]
				break
			}
		}
	}
	x.mu.Unlock()
	t.log.Error(t.publishError(err).Message)
}
