package syslog

import (
	"context"
	"crypto/tls"
	"errors"
	"syscall"

	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/topology"
)

// spout listens only while it is active, so that a new version can have its addresses, and senders know when to hold back.
type spout struct {
	// It cannot replay after a restart, though until then it does.
	topology.Unreliable
	addresses []address
	files     secure.TLS
	config    *tls.Config
	task      *topology.Task
	server    *server
	out       *topology.SpoutOut[Record]

	unsent  []message
	unacked map[uint64]message
	failed  []uint64
	lastID  uint64
}

// Open tries the addresses. On a cluster one that is in use may be the old version's.
func (s *spout) Open(task *topology.Task) (err error) {
	s.task, s.unacked = task, map[uint64]message{}
	if s.config, err = serverConfig(s.files); err != nil {
		return err
	}
	for _, a := range s.addresses {
		socket, err := a.listen()
		if err == nil {
			err = socket.Close()
		}
		if err != nil && (task.Local() || !errors.Is(err, syscall.EADDRINUSE)) {
			return err
		}
	}
	return nil
}

func (s *spout) Activate() (err error) {
	if s.server, err = listen(s.addresses, s.config, newQueue(s.task.Wake), s.task.Log()); err == nil {
		s.task.Log().Info("listening for syslog", "on", s.addresses)
	}
	return err
}

func (s *spout) Next(_ context.Context, out *topology.SpoutOut[Record]) error {
	if s.out = out; len(s.failed) == 0 && len(s.unsent) == 0 {
		s.unsent = s.server.take()
	}
	s.emit()
	return nil
}

func (s *spout) emit() {
	var id uint64
	switch {
	case len(s.failed) > 0:
		id, s.failed = s.failed[0], s.failed[1:]
	case len(s.unsent) > 0:
		s.lastID++
		id, s.unacked[s.lastID], s.unsent = s.lastID, s.unsent[0], s.unsent[1:]
	default:
		return
	}
	if m := s.unacked[id]; m.flaw != nil {
		s.out.Reject(id, m.Record, m.flaw)
	} else {
		s.out.Emit(id, m.Record)
	}
}

func (s *spout) Ack(id uint64)  { delete(s.unacked, id) }
func (s *spout) Fail(id uint64) { s.failed = append(s.failed, id) }

// Deactivate emits all that has been sent, since Next may never be called again.
func (s *spout) Deactivate() error {
	s.server.stop()
	s.unsent, s.server = append(s.unsent, s.server.take()...), nil
	for s.out != nil && len(s.failed)+len(s.unsent) > 0 {
		s.emit()
	}
	return nil
}

func (s *spout) Close() error {
	if s.server != nil {
		s.server.stop()
	}
	return nil
}
