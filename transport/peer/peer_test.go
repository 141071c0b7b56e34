package peer

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/rpc"
)

const whoCall = rpc.Method[string, string]("who")

func startNode(t *testing.T, token transport.Token, id string, directory transport.Directory) (*Network, net.Addr) {
	t.Helper()
	endpoint, err := transport.Listen("127.0.0.1:0", token, id)
	if err == nil {
		err = endpoint.SetCluster("ours")
	}
	if err != nil {
		t.Fatal(err)
	}
	n := New(endpoint, transport.Calls, directory)
	t.Cleanup(func() {
		n.Close()
		endpoint.Close()
	})
	return n, endpoint.Addr()
}

// startRelay returns an address that leads to whichever server is current. An earlier one falls silent, as if it were killed.
func startRelay(t *testing.T, current *atomic.Pointer[net.Addr]) string {
	relay, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { relay.Close() })
	go func() {
		var client net.Addr
		for packet := make([]byte, 1<<16); ; {
			size, from, err := relay.ReadFrom(packet)
			if err != nil {
				return
			}
			if client == nil {
				client = from
			}
			switch server := *current.Load(); from.String() {
			case client.String():
				_, _ = relay.WriteTo(packet[:size], server)
			case server.String():
				_, _ = relay.WriteTo(packet[:size], client)
			}
		}
	}()
	return relay.LocalAddr().String()
}

func TestTheFirstCallAfterARestartIsAnswered(t *testing.T) {
	var current atomic.Pointer[net.Addr]
	token, address := transport.NewToken(), startRelay(t, &current)
	client, _ := startNode(t, token, "client", func(string) (string, bool) { return address, true })
	// The reset may come while the request is still being written, or while its answer is awaited.
	for i, size := range []int{0, 0, 1 << 10, 1 << 20, 0} {
		process := strings.Repeat("I", i+1)
		server, at := startNode(t, token, "server", nil)
		whoCall.Handle(server, func(context.Context, string) (string, error) { return process, nil })
		current.Store(&at)
		if got, err := whoCall.Call(t.Context(), client, "server", strings.Repeat("x", size)); got != process {
			t.Errorf("process %s answered %q, %v", process, got, err)
		}
	}
}
