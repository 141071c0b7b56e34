package topologytest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/topology"
)

type num struct{ N int }

// summer holds its inputs until a tick, and forgets any 13.
type summer struct {
	sum  int
	held []topology.Held
}

func (s *summer) Process(in num, out *topology.Out[num]) error {
	switch held := out.Hold(); {
	case in.N < 0:
		return errors.New("negative")
	case in.N == 0:
		return topology.Reject(errors.New("zero"))
	case in.N != 13:
		s.sum, s.held = s.sum+in.N, append(s.held, held)
	}
	return nil
}

func (s *summer) Tick(_ time.Time, out *topology.Out[num]) error {
	if len(s.held) > 0 {
		out.EmitFrom(num{s.sum}, s.held...)
	}
	out.Settle(nil, s.held...)
	*s = summer{}
	return nil
}

func newSummer() *summer { return &summer{} }

func TestDriveShowsEachFate(t *testing.T) {
	Drive(t, newSummer, func(t *testing.T, d *Driver[num, num]) {
		d.Bolt.TickEvery(time.Second)
		if early := d.Send(num{1}, num{-1}, num{0}, num{2}); len(early) > 0 {
			t.Errorf("emitted %v before the tick", early)
		}
		if got := d.Advance(time.Second); !slices.Equal(got, []num{{3}}) {
			t.Errorf("emitted %v at the tick", got)
		}
		d.Send(num{7})
		d.Restart()
		if rest := d.End(); len(rest) > 0 || len(d.Acked()) != 3 || len(d.Rejected()) != 1 {
			t.Errorf("emitted %v, acked %v and rejected %v", rest, d.Acked(), d.Rejected())
		}
		if f := d.Failures(); len(f) != 2 || f[0].Cause != "negative" || !strings.Contains(f[1].Cause, "killed") {
			t.Errorf("failures: %v", f)
		}
	})
}

func TestDriveFindsAHoldThatIsNeverSettled(t *testing.T) {
	Drive(t, newSummer, func(t *testing.T, d *Driver[num, num]) {
		d.Bolt.TickEvery(time.Second)
		d.Send(num{1}, num{13})
		if got := d.unsettled(); len(got) != 1 || got[0].Tuple.String() != `{"n":13}` {
			t.Errorf("unsettled: %v", got)
		}
	})
}
