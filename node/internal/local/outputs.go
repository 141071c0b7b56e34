package local

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"net"
	"path/filepath"
	"sync"

	"github.com/gale/gale/exec/control"
)

// outputs passes on what the workers of a cluster print, in whole lines, so that no two workers' are mixed.
type outputs struct {
	// broken is called when a write fails.
	broken    func()
	listeners []net.Listener
	copies    sync.WaitGroup
}

// gather copies to w from every connection to a new socket.
func (o *outputs) gather(dir, name string, w io.Writer) error {
	listener, err := control.Listen(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	o.listeners = append(o.listeners, listener)
	var turn sync.Mutex
	o.copies.Go(func() {
		var conns []net.Conn
		for {
			conn, err := listener.Accept()
			if err != nil {
				break
			}
			conns = append(conns, conn)
			o.copies.Go(func() { o.copyLines(w, conn, &turn) })
		}
		// The workers are gone. What they wrote can still be read, but a child that they left is not waited for.
		for _, conn := range conns {
			_ = conn.(*net.UnixConn).CloseRead() // fails if it has ended already
		}
	})
	return nil
}

func (o *outputs) copyLines(w io.Writer, conn net.Conn, turn *sync.Mutex) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	lines.Buffer(make([]byte, 64<<10), math.MaxInt)
	lines.Split(wholeLines)
	for lines.Scan() {
		turn.Lock()
		_, err := w.Write(lines.Bytes())
		turn.Unlock()
		if err != nil {
			o.broken()
			return
		}
	}
}

// longestLine is the size past which a line is passed on in parts.
const longestLine = 64 << 20

func wholeLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if advance = bytes.LastIndexByte(data, '\n') + 1; atEOF || len(data) >= longestLine {
		advance = len(data)
	}
	if advance == 0 {
		return 0, nil, nil
	}
	return advance, data[:advance], nil
}

// close returns when all that was printed has been passed on.
func (o *outputs) close() {
	for _, listener := range o.listeners {
		_ = listener.Close() // it holds no data
	}
	o.copies.Wait()
}
