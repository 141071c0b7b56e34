package replicas

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
)

func pair(t *testing.T) (a, b *Rejected, check func(error)) {
	check = func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	token, addresses := transport.NewToken(), sync.Map{}
	start := func(self, other string) *Rejected {
		endpoint, err := transport.Listen("127.0.0.1:0", token, self)
		check(err)
		check(endpoint.SetCluster("test"))
		addresses.Store(self, endpoint.Addr().String())
		network := peer.New(endpoint, transport.Bulk, func(node string) (string, bool) {
			address, known := addresses.Load(node)
			return address.(string), known
		})
		t.Cleanup(func() { check(errors.Join(network.Close(), endpoint.Close())) })
		r, err := Open(t.TempDir(), self, network, func() []string { return []string{other} }, func() int { return 2 })
		check(err)
		return r
	}
	a, b = start("a", "b"), start("b", "a")
	check(a.awaitPeer(t.Context()))
	check(b.awaitPeer(t.Context()))
	return a, b, check
}

// awaitPeer waits for a connection, since a handshake gives up sooner than any call does.
func (r *Rejected) awaitPeer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) {
		if _, err := knownCall.Call(ctx, r.network, r.peers()[0], "0"); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

func TestALeavingNodeHandsOverWhatOnlyItHas(t *testing.T) {
	a, b, check := pair(t)
	check(a.addHere(addition{Store: "0", Tuples: []rejects.Record{{ID: "x", Tuple: []byte("{}")}}}))
	check(b.HandOver(t.Context(), "a", []string{"b"}))
	expect(t, filepath.Join(b.dir, "0"), "x", 0)
}

func TestNeitherARestoreNorAHandOverIsHeldToOneNodesLimit(t *testing.T) {
	a, b, check := pair(t)
	for _, r := range []*Rejected{a, b} {
		check(r.change("0", func(j *journal) error {
			j.size = MaxStoreSize
			return nil
		}))
	}
	tuples := []rejects.Record{{ID: "x", Tuple: []byte("{}")}}
	if a.Add(t.Context(), "0", tuples) == nil {
		t.Error("a full store took a new tuple")
	}
	check(a.Restore(t.Context(), "0", tuples))
	check(a.addHere(addition{Store: "1", Tuples: []rejects.Record{{ID: "y", Tuple: []byte("{}")}}}))
	check(b.change("1", func(j *journal) error {
		j.size = MaxStoreSize
		return nil
	}))
	check(a.repair(t.Context(), "1", []string{"b"}))
	for _, r := range []*Rejected{a, b} {
		check(r.change("0", func(j *journal) error {
			if _, has := j.tuples["x"]; !has {
				t.Errorf("the tuple is not on node %s", r.self)
			}
			return nil
		}))
	}
}

func TestANodeThatLostCopiesAndWasNeverMissedGetsThemBack(t *testing.T) {
	a, b, check := pair(t)
	check(a.Add(t.Context(), "0", []rejects.Record{{ID: "x", Tuple: []byte("{}")}}))
	check(a.Repair(t.Context()))

	path := filepath.Join(b.dir, "0")
	check(os.Truncate(path, 0))
	b.mu.Lock()
	clear(b.journals) // as after a restart
	b.mu.Unlock()
	check(b.Repair(t.Context()))
	check(a.Repair(t.Context()))
	expect(t, path, "x", 0)
}
