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
	stuck := map[*executor]*stuckCall{}
	ticker := time.NewTicker(e.sweepPeriod())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-e.ctx.Done():
			return
		}
		before := stuck
		stuck = map[*executor]*stuckCall{}
		for _, x := range e.view.Load().executors {
			for _, edge := range x.edges {
				edge.vouch(&m)
			}
			since := time.Duration(x.busySince.Load())
			if since == 0 || e.now()-since < e.settings.Timeout || x.component.Kind != conf.Bolt {
				continue
			}
			if a := e.attempt.Load(); a != nil {
				if !x.abandoned.Swap(true) {
					x.giveUp(a)
				}
				continue
			}
			if stuck[x] = before[x]; stuck[x] == nil || stuck[x].since != since {
				stuck[x] = &stuckCall{since: since}
			}
			if stuck[x].watch(x, &m) && e.settings.Acking {
				e.post(&m, &scratch) // the call may fail its input when it is cancelled, with a worse cause
				e.replace(x, &m)
			}
		}
		e.resender.vouch(&m)
		e.post(&m, &scratch)
		e.acker.sweep(silent)
	}
}
