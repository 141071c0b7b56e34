package link

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
)

// Memory is a network within one process. The zero Memory is ready for use.
type Memory struct {
	mu    sync.Mutex
	ports map[string]*memoryPort
	count int
}

// Listen returns a new address on the network.
func (m *Memory) Listen() Network {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ports == nil {
		m.ports = map[string]*memoryPort{}
	}
	m.count++
	port := &memoryPort{memory: m, address: fmt.Sprintf("memory:%d", m.count), arrivals: make(chan Conn)}
	m.ports[port.address] = port
	return port
}

type memoryPort struct {
	memory   *Memory
	address  string
	arrivals chan Conn
}

func (p *memoryPort) Address() string { return p.address }

func (p *memoryPort) Dial(ctx context.Context, address string) (Conn, error) {
	p.memory.mu.Lock()
	peer := p.memory.ports[address]
	p.memory.mu.Unlock()
	if peer == nil {
		return nil, fmt.Errorf("no worker listens at %s", address)
	}
	var near, far memoryConn
	near.control, far.control = net.Pipe()
	near.data, far.data = net.Pipe()
	select {
	case peer.arrivals <- far:
		return near, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *memoryPort) Accept(ctx context.Context) (Conn, error) {
	select {
	case conn := <-p.arrivals:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *memoryPort) Close() error {
	p.memory.mu.Lock()
	defer p.memory.mu.Unlock()
	delete(p.memory.ports, p.address)
	return nil
}

type memoryConn struct{ control, data net.Conn }

func (c memoryConn) Streams(context.Context) (control, data io.ReadWriter, err error) {
	return c.control, c.data, nil
}

func (c memoryConn) Close() {
	c.control.Close()
	c.data.Close()
}
