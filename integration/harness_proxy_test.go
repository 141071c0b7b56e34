package integration

import (
	"encoding/binary"
	"io"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy forwards TCP on loopback to a server that a test can change. Open connections stay where they are.
type proxy struct {
	address string
	target  atomic.Pointer[string]
}

// startProxy has replies carry what the server sends to the client. When that returns, the connection is cut.
func startProxy(t *testing.T, address, target string, replies func(client io.Writer, server io.Reader)) *proxy {
	listener, err := net.Listen("tcp", address)
	check(t, err)
	p := &proxy{address: listener.Addr().String()}
	p.target.Store(&target)
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", *p.target.Load())
			if err != nil {
				client.Close()
				continue
			}
			go func() { unchanged(server, client); server.Close() }()
			go func() { replies(client, server); client.Close() }()
		}
	})
	return p
}

func unchanged(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) } // it ends with the connection

// eachFrame carries replies that start with four bytes of length, as Kafka's do.
func eachFrame(change func(frame []byte) []byte) func(io.Writer, io.Reader) {
	return func(client io.Writer, server io.Reader) {
		var size uint32
		for binary.Read(server, binary.BigEndian, &size) == nil {
			frame := make([]byte, size)
			if _, err := io.ReadFull(server, frame); err != nil {
				return
			}
			_, _ = client.Write(append(binary.BigEndian.AppendUint32(nil, size), change(frame)...)) // the next read fails too
		}
	}
}

// withHosts returns a mount namespace with its own /etc/hosts, and the file that holds that.
func withHosts(t *testing.T, hosts string) (inside *namespace, file string) {
	inside, file = newNamespace(t, "--mount"), writeFile(t, filepath.Join(t.TempDir(), "hosts"), hosts)
	inside.run("mount", "--bind", file, "/etc/hosts")
	return inside, file
}
