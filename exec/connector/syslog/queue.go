package syslog

import (
	"fmt"
	"sync"
)

const (
	// Beyond streamRoom bytes, connections are not read, which holds their senders back. It is small, since a crash loses it.
	streamRoom = 1 << 20
	// Datagrams cannot be held back, so they have more, and beyond that are dropped and counted.
	datagramRoom = 32 << 20
	// overhead is about what a message costs beside its text.
	overhead = 64
)

// message is set aside if it has a flaw.
type message struct {
	Record
	flaw error
}

// queue holds messages on their way from the sockets to the spout.
type queue struct {
	wake func()

	mu       sync.Mutex
	taken    sync.Cond
	messages []message
	size     int
	dropped  int
	// closing lets connections fill datagramRoom, since nothing takes from it until they have ended.
	closing bool
}

func newQueue(wake func()) *queue {
	q := &queue{wake: wake}
	q.taken.L = &q.mu
	return q
}

// put reports false if there is no room, and never will be.
func (q *queue) put(m message, datagram bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !datagram && !q.closing && q.size > streamRoom {
		q.taken.Wait()
	}
	if q.size > datagramRoom {
		q.dropped++
		return false
	}
	if q.messages, q.size = append(q.messages, m), q.size+len(m.Line)+overhead; len(q.messages) == 1 {
		q.wake()
	}
	return true
}

func (q *queue) take() (messages []message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if messages, q.messages, q.size = q.messages, nil, 0; q.dropped > 0 {
		flaw := fmt.Errorf("%d message(s) were dropped, since %d MiB were waiting for the topology", q.dropped, datagramRoom>>20)
		messages, q.dropped = append(messages, message{flaw: flaw}), 0
	}
	q.taken.Broadcast()
	return messages
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closing = true
	q.taken.Broadcast()
}
