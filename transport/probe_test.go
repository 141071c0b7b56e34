package transport

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/gale/gale/transport/link"
)

func TestWorkerAnswers(t *testing.T) {
	node := echoNode(t, NewToken(), "node", "ours")
	socket := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	worker := must(link.ListenQUIC(socket, "127.0.0.1", must(node.Keys().authority.WorkerCredentials("aa"))))
	if !node.WorkerAnswers(t.Context(), node.Keys().authority, "aa", worker.Address()) {
		t.Error("a live worker does not answer")
	}
	if node.WorkerAnswers(t.Context(), node.Keys().authority, "bb", worker.Address()) {
		t.Error("a worker answers for another run")
	}
	worker.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if node.WorkerAnswers(ctx, node.Keys().authority, "aa", worker.Address()) {
		t.Error("a dead worker answers")
	}
}
