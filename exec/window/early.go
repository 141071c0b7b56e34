package window

import (
	"time"

	"github.com/gale/gale/exec/topology"
)

// earlyBolt emits the open windows of each key that has had a tuple, once in each period.
type earlyBolt[I, O any] struct {
	bolt[I, O]
	period time.Duration
}

func (b earlyBolt[I, O]) Process(in I, out *topology.Out[O]) error {
	return b.divertLate(in, b.take(in, out), out)
}

func (b earlyBolt[I, O]) take(in I, out *topology.Out[O]) error {
	out.SetWallTimer(time.Now().Truncate(b.period).Add(b.period))
	return b.bolt.take(in, out)
}

func (b earlyBolt[I, O]) WallTimer(_ time.Time, out *topology.Out[O]) error {
	return b.assigner.(interface{ fireEarly(*topology.Out[O]) error }).fireEarly(out)
}
