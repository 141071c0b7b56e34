package link_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/link"
)

type worker struct {
	*link.Mesh
	endpoint      conf.Endpoint
	up            chan *link.Session
	down          chan error
	control, data chan string
}

func (w *worker) Up(s *link.Session) (control, data link.Receiver) {
	w.up <- s
	into := func(frames chan string) link.Receiver {
		return func(frame string) error { frames <- frame; return nil }
	}
	return into(w.control), into(w.data)
}

func (w *worker) Down(_ *link.Session, cause error) { w.down <- cause }

func newWorker(t *testing.T, network link.Network, id int, boot uint64) *worker {
	w := &worker{endpoint: conf.Endpoint{Address: network.Address(), Boot: boot},
		up: make(chan *link.Session, 9), down: make(chan error, 9), control: make(chan string, 9), data: make(chan string)}
	w.Mesh = link.NewMesh(network, id, boot, w)
	t.Cleanup(func() { w.Close() })
	return w
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func listen(authority *transport.Authority, run string) link.Network {
	socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	return must(link.ListenQUIC(socket, "127.0.0.1", must(authority.WorkerCredentials(run))))
}

func TestOverQUICDataKeepsItsOrderAndControlPassesIt(t *testing.T) {
	authority := must(transport.NewAuthority(transport.NewToken()))
	a, b := newWorker(t, listen(authority, "run"), 1, 1), newWorker(t, listen(authority, "run"), 2, 1)
	b.Join(1, map[int]conf.Endpoint{1: a.endpoint})
	a.Join(1, map[int]conf.Endpoint{2: b.endpoint})
	session, body := <-a.up, strings.Repeat("x", 100<<10)
	for i := range 50 {
		session.Data.Send(fmt.Append(nil, i), body)
	}
	session.Control.Send(nil, "ack")
	if got := <-b.control; got != "ack" {
		t.Errorf("got %q while data was not being read", got)
	}
	for i := range 50 {
		if got := <-b.data; got != fmt.Sprint(i, body) {
			t.Errorf("frame %d is %.10q", i, got)
		}
	}
}

func TestOnlyAWorkerOfTheSameRunAndClusterGetsIn(t *testing.T) {
	ours, theirs := must(transport.NewAuthority(transport.NewToken())), must(transport.NewAuthority(transport.NewToken()))
	server := listen(ours, "run")
	defer server.Close()
	for name, client := range map[string]link.Network{"another run": listen(ours, "other"), "another cluster": listen(theirs, "run")} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		if _, err := client.Dial(ctx, server.Address()); err == nil || !strings.Contains(err.Error(), "certificate") {
			t.Errorf("%s: %v", name, err)
		}
		cancel()
		client.Close()
	}
}

func TestAnotherGenerationIsRefusedAndARestartIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var memory link.Memory
		a, stray := newWorker(t, memory.Listen(), 1, 1), newWorker(t, memory.Listen(), 2, 1)
		a.Join(2, map[int]conf.Endpoint{2: stray.endpoint})
		stray.Join(1, map[int]conf.Endpoint{1: a.endpoint})
		if time.Sleep(time.Minute); len(a.up)+len(stray.up) > 0 {
			t.Fatal("two generations have a session")
		}
		stray.Leave()
		stray.Join(2, map[int]conf.Endpoint{1: a.endpoint})
		<-a.up

		restarted := newWorker(t, memory.Listen(), 2, 7)
		restarted.Join(2, map[int]conf.Endpoint{1: a.endpoint})
		a.Join(2, map[int]conf.Endpoint{2: restarted.endpoint})
		if cause, next := <-a.down, <-a.up; cause.Error() != "it restarted" || next.Boot != 7 {
			t.Errorf("the session ended with %v, and the next is with start %d", cause, next.Boot)
		}
	})
}
