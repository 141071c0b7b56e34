package consensus

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/peer"
)

type testCluster struct {
	t         *testing.T
	token     transport.Token
	addresses sync.Map
}

func (*testCluster) Alive() []string              { return []string{"a", "b", "c"} }
func (*testCluster) DeadFor(string) time.Duration { return 0 }

func (c *testCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *testCluster) start(node, dir string) (log *Log, stop func()) {
	endpoint, err := transport.Listen("127.0.0.1:0", c.token, node)
	c.check(err)
	c.check(endpoint.SetCluster("test"))
	c.addresses.Store(node, endpoint.Addr().String())
	directory := func(node string) (string, bool) {
		address, _ := c.addresses.Load(node)
		text, known := address.(string)
		return text, known
	}
	calls := peer.New(endpoint, transport.Calls, directory)
	log, err = Open(Options{
		Dir: dir, Endpoint: endpoint, Directory: directory, Calls: calls, Logger: slog.New(slog.DiscardHandler),
		Fatal: func(err error) { c.t.Error(err) },
	})
	c.check(err)
	resign := start(c.t.Context(), func(ctx context.Context) {
		log.WhileLeader(ctx, func(term context.Context) {
			log.ManageVoters(term, c)
		})
	})
	stop = sync.OnceFunc(func() {
		resign()
		c.check(errors.Join(log.Close(), calls.Close(), endpoint.Close()))
	})
	c.t.Cleanup(stop)
	return log, stop
}

func TestCommandsOutliveTheLeaderAndASnapshot(t *testing.T) {
	c, ctx, dir := &testCluster{t: t, token: transport.NewToken()}, t.Context(), t.TempDir()
	c.check(Found(dir, "a", slog.New(slog.DiscardHandler)))
	a, stopA := c.start("a", dir)
	b, _ := c.start("b", t.TempDir())
	third, _ := c.start("c", t.TempDir())
	for deadline := time.Now().Add(30 * time.Second); len(b.Voters()) < 3 || len(third.Voters()) < 3; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the voters are %v", b.Voters())
		}
	}

	c.check(b.Propose(ctx, fsm.Register{Node: fsm.Node{ID: "before"}}))
	if _, ok := b.State().Nodes["before"]; !ok {
		t.Error("a follower does not see its own write")
	}
	if _, refused := errors.AsType[fsm.Refusal](b.Propose(ctx, fsm.Announce{Run: "none"})); !refused {
		t.Error("a refusal was lost on its way from the leader")
	}
	_, err := a.Sync(ctx)
	c.check(err)
	c.check(a.raft.Snapshot().Error())
	stopA()
	c.check(b.Propose(ctx, fsm.Register{Node: fsm.Node{ID: "after"}}))

	a, _ = c.start("a", dir) // on a new port
	if _, ok := a.State().Nodes["before"]; !ok || a.Current() {
		t.Errorf("after a restart the state is %+v, and current is %v", a.State(), a.Current())
	}
	state, err := a.Sync(ctx)
	c.check(err)
	if len(state.Nodes) != 2 || !a.Current() {
		t.Errorf("after catching up the state is %+v", state)
	}
}
