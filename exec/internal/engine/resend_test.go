package engine

import (
	"log/slog"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/transport/link"
)

// The resender has a goroutine of its own, so its turn may come between any two steps of a reassignment.
func TestARollBackResendsOnlyWhatWentToTheAttemptBefore(t *testing.T) {
	topology := conf.Topology{Config: conf.Config{conf.KeyGuarantee: "exactly-once"},
		Components: []conf.Component{{ID: "bolt", Kind: conf.Bolt, Parallelism: 1}}}
	e := New(Config{Topology: topology, Worker: 1, Network: new(link.Memory).Listen(), Log: slog.Default()})
	defer e.mesh.Close()
	defer e.cancel()
	place := e.layout.executors["bolt"][0]
	reassign := func() *inbox {
		v := newView(e.layout, conf.Assignment{Workers: []conf.Worker{{ID: 1, Executors: []conf.Executor{place}}}})
		v.executors[place.First] = newExecutor(e, place, newInbox(e), nil)
		e.view.Store(v)
		return v.executors[place.First].inbox
	}
	r, s := &e.resender, &resend{id: "a"}
	s.route.To, r.listed, r.waiting = uint16(place.First), map[string]*resend{s.id: s}, []*resend{s}
	for attempt := range 2 {
		in := reassign()
		r.turn()
		r.rolledBack(0)
		if r.turn(); in.forward.count != 1 {
			t.Errorf("attempt %d got the tuple %d times", attempt, in.forward.count)
		}
	}
}
