package link

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/gale/gale/conf"
)

const (
	handshakeLimit = 5 * time.Second
	firstRedial    = 5 * time.Millisecond
	slowestRedial  = 250 * time.Millisecond
)

var (
	errReassigned = errors.New("the assignment changed")
	errRestarted  = errors.New("it restarted")
)

// Handler is told of sessions. A peer has one at a time: its Down returns before the next one's Up.
type Handler interface {
	Up(s *Session) (control, data Receiver)
	// Down means that frames in either direction may have been lost.
	Down(s *Session, cause error)
}

// Mesh keeps a session with every peer of one generation. Of two workers, the one with the lower id dials.
// A worker of another generation is refused, so a stray one can send neither tuples nor acks.
type Mesh struct {
	network Network
	handler Handler
	self    int
	boot    uint64
	stop    context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	generation uint64
	peers      map[int]*peer
}

type peer struct {
	// ctx ends with the generation, and dialling also when the endpoint changes.
	ctx          context.Context
	cancel       context.CancelCauseFunc
	stopDialling context.CancelFunc
	endpoint     conf.Endpoint
	latest       *Session
	// turn is held, as its one slot, from a session's Up to its Down.
	turn chan struct{}
}

// hello opens a session, from each end.
type hello struct{ Generation, From, To, Boot uint64 }

// NewMesh starts to accept peers for one start of a worker. It owns the network.
func NewMesh(network Network, self int, boot uint64, handler Handler) *Mesh {
	ctx, stop := context.WithCancel(context.Background())
	m := &Mesh{network: network, handler: handler, self: self, boot: boot, stop: stop}
	m.running.Go(func() {
		for {
			conn, err := network.Accept(ctx)
			if err != nil {
				return
			}
			m.running.Go(func() { m.serve(ctx, conn, 0) })
		}
	})
	return m
}

// Join names the generation's peers, with the endpoints known so far. It may be called again as
// endpoints change; a new generation needs a Leave first.
func (m *Mesh) Join(generation uint64, endpoints map[int]conf.Endpoint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.peers == nil {
		m.generation, m.peers = generation, map[int]*peer{}
	}
	for id, endpoint := range endpoints {
		p := m.peers[id]
		if p == nil {
			p = &peer{turn: make(chan struct{}, 1), stopDialling: func() {}}
			p.ctx, p.cancel = context.WithCancelCause(context.Background())
			m.peers[id] = p
		}
		if endpoint == p.endpoint || endpoint.Address == "" {
			continue
		}
		p.endpoint = endpoint
		if p.latest != nil && p.latest.Boot != endpoint.Boot {
			p.latest.end(errRestarted)
		}
		if id > m.self {
			p.stopDialling()
			ctx, cancel := context.WithCancel(p.ctx)
			p.stopDialling = cancel
			m.running.Go(func() { m.dial(ctx, id, p, endpoint.Address) })
		}
	}
}

// Leave ends every session, and returns once the handler has been told.
func (m *Mesh) Leave() {
	m.mu.Lock()
	peers := m.peers
	m.peers = nil
	m.mu.Unlock()
	for _, p := range peers {
		p.cancel(errReassigned)
	}
	for _, p := range peers {
		p.turn <- struct{}{} // never given back, so no session of this generation starts again
	}
}

// Close leaves and closes the network.
func (m *Mesh) Close() error {
	m.stop()
	m.Leave()
	m.running.Wait()
	return m.network.Close()
}

func (m *Mesh) dial(ctx context.Context, id int, p *peer, address string) {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstRedial, Multiplier: 2, MaxInterval: slowestRedial}
	for {
		// A session that an earlier dialler made may still be good.
		select {
		case p.turn <- struct{}{}:
			<-p.turn
		case <-ctx.Done():
			return
		}
		dialCtx, cancel := context.WithTimeout(ctx, handshakeLimit)
		conn, err := m.network.Dial(dialCtx, address)
		cancel()
		if err == nil && m.serve(ctx, conn, id) {
			pauses.Reset()
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

// serve runs a connection to its end, and reports whether it became a session.
// The dialled worker's id is 0 for a connection that was accepted.
func (m *Mesh) serve(ctx context.Context, conn Conn, dialled int) bool {
	defer conn.Close()
	s, p, err := m.handshake(ctx, conn, dialled)
	if err != nil {
		return false
	}
	m.mu.Lock()
	if p.latest != nil {
		p.latest.end(errRestarted)
	}
	p.latest = s
	m.mu.Unlock()
	defer context.AfterFunc(p.ctx, func() { s.end(context.Cause(p.ctx)) })()
	select {
	case p.turn <- struct{}{}:
	case <-s.ended:
		return false
	}
	defer func() { <-p.turn }()
	m.handler.Down(s, s.run(m.handler.Up(s)))
	return true
}

func (m *Mesh) handshake(ctx context.Context, conn Conn, dialled int) (*Session, *peer, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	defer context.AfterFunc(ctx, conn.Close)()
	control, data, err := conn.Streams(ctx)
	if err != nil {
		return nil, nil, err
	}
	m.mu.Lock()
	ours := hello{Generation: m.generation, From: uint64(m.self), To: uint64(dialled), Boot: m.boot}
	m.mu.Unlock()
	if dialled != 0 {
		if err := binary.Write(control, binary.LittleEndian, ours); err != nil {
			return nil, nil, err
		}
	}
	var theirs hello
	if err := binary.Read(control, binary.LittleEndian, &theirs); err != nil {
		return nil, nil, err
	}
	p := m.expected(theirs)
	if p == nil || theirs.Generation != ours.Generation || dialled != 0 && theirs.From != ours.To {
		return nil, nil, fmt.Errorf("worker %d of generation %d is not a peer", theirs.From, theirs.Generation)
	}
	if dialled == 0 {
		ours.To = theirs.From
		err = binary.Write(control, binary.LittleEndian, ours)
	}
	return newSession(conn, theirs, control, data), p, err
}

func (m *Mesh) expected(theirs hello) *peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if theirs.Generation != m.generation || theirs.To != uint64(m.self) {
		return nil
	}
	return m.peers[int(theirs.From)]
}
