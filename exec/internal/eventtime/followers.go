package eventtime

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/internal/txn"
)

// follower is an input of the next bolt with event time. It follows this one's watermark, since results may be too rare to move its own.
type follower struct {
	bolt  uint64
	input int
}

// followers has, for each, the most by which the time that it reads can be behind the timer that emitted it.
type followers map[follower]int64

// followersOf finds none for a bolt that has not said how far its timers reach.
func followersOf(t *task.Task) followers {
	layout, code := t.Shared().Flow.Layout, t.Shared().Program.Components[t.Component.ID]
	type visit struct {
		id string
		// exact means that the timer's own field has come this far unchanged.
		exact bool
	}
	found, seen := followers{}, map[visit]bool{}
	var walk func(from visit)
	walk = func(from visit) {
		if seen[from] {
			return
		}
		seen[from] = true
		for _, id := range layout.Consumers(from.id) {
			c := layout.Component(id)
			for i, in := range c.Inputs {
				switch f := (follower{boltName(id), i}); {
				case in.From != from.id || !conf.ResultStream(in.Stream):
				case c.EventTime == nil:
					walk(visit{id, from.exact && slices.Contains(c.Forwards, code.TimerField)})
				case from.exact && c.EventTime.Field == code.TimerField:
					found[f] = max(found[f], 0)
				default:
					found[f] = int64(code.TimersReach)
				}
			}
		}
	}
	if code.TimersReach > 0 {
		walk(visit{t.Component.ID, true})
	}
	return found
}

// samples tells them that all timers up to a time have fired.
func (fs followers) samples(partition uint64, closed int64) (samples []txn.Sample) {
	for f, behind := range fs {
		samples = append(samples, txn.Sample{Bolt: f.bolt, Partition: partition, At: closed - behind},
			txn.Sample{Bolt: f.bolt, Partition: txn.InputName(f.input), At: closed - behind})
	}
	return samples
}
