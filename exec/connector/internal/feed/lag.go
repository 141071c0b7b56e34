package feed

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/topology"
)

// Surveyor is a reader that can ask its source how many records it has beyond those read.
// It is asked while the spout takes no batch, which is when the lag matters most.
type Surveyor interface {
	Survey(ctx context.Context) (beyond int64, err error)
}

const surveyPeriod = time.Second

// backlog counts the records that have not reached the window: those at the source, and those on their way.
type backlog struct {
	known, inBytes   atomic.Bool
	beyond, onTheWay atomic.Int64
}

func (b *Batch[O]) tuples() (count int64) {
	for i := range b.Records {
		if !b.Records[i].Silent {
			count++
		}
	}
	return count
}

// hand gives the spout an outcome once it has room, and reports false if it has stopped.
func (s *spout[V, O]) hand(ctx context.Context, o outcome[V]) bool {
	if s.backlog.onTheWay.Add(o.tuples()); o.Lag != nil {
		s.backlog.beyond.Store(*o.Lag)
		s.backlog.inBytes.Store(o.InBytes)
		s.backlog.known.Store(true)
	}
	for {
		select {
		case s.read <- o:
			s.task.Wake()
			return true
		case <-ctx.Done():
			return false
		case <-time.After(surveyPeriod):
		}
		if surveyor, ok := s.reader.(Surveyor); ok {
			if beyond, err := surveyor.Survey(ctx); err == nil { // an outage shows at the next read
				s.backlog.beyond.Store(beyond)
			}
		}
	}
}

// Lag counts all that has yet to be emitted.
func (s *spout[V, O]) Lag() (lag topology.Lag, known bool) {
	if s.backlog.inBytes.Load() {
		return topology.Lag{Bytes: s.backlog.beyond.Load()}, true
	}
	unsent := int64(s.next() - min(max(s.unsent, s.first), s.next()))
	return topology.Lag{Records: s.backlog.beyond.Load() + s.backlog.onTheWay.Load() + unsent}, s.backlog.known.Load()
}
