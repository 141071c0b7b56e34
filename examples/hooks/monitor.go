package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/gale/gale/exec/topology"
)

// statsd is a worker hook that gives the worker one socket to the monitoring system.
type statsd struct{ conn net.Conn }

func (s *statsd) Start(w *topology.Worker) (err error) {
	var out io.Writer = os.Stdout
	if address := w.Config().String("statsd"); address != "" {
		s.conn, err = net.Dial("udp", address)
		out = s.conn
	}
	w.SetResource("statsd", out)
	return err
}

func (s *statsd) Shutdown() error {
	if s.conn == nil {
		return nil
	}
	return s.conn.Close()
}

// monitor is a task hook. It counts on the task's goroutine, so it needs no lock, and sends once a second at most.
type monitor struct {
	topology.BaseTaskHook
	out           io.Writer
	prefix        string
	acked, failed int
	sent          time.Time
}

func (m *monitor) Prepare(task *topology.Task) (err error) {
	m.prefix, m.sent = fmt.Sprintf("gale.%s.%d", task.Component(), task.Index()), time.Now()
	m.out, err = topology.Resource[io.Writer](task, "statsd")
	return err
}

func (m *monitor) SpoutAck(topology.SpoutInfo)  { m.count(&m.acked) }
func (m *monitor) SpoutFail(topology.SpoutInfo) { m.count(&m.failed) }
func (m *monitor) BoltAck(topology.BoltInfo)    { m.count(&m.acked) }
func (m *monitor) BoltFail(topology.BoltInfo)   { m.count(&m.failed) }
func (m *monitor) Cleanup()                     { m.send() }

func (m *monitor) count(n *int) {
	if *n++; time.Since(m.sent) >= time.Second {
		m.send()
	}
}

func (m *monitor) send() {
	fmt.Fprintf(m.out, "%[1]s.acked:%[2]d|c\n%[1]s.failed:%[3]d|c\n", m.prefix, m.acked, m.failed)
	m.acked, m.failed, m.sent = 0, 0, time.Now()
}
