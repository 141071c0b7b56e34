package multiplex

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// openLimit is how long a server has to take a connection over.
	openLimit = 20 * time.Second
	idleLimit = 30 * time.Second
	// maxAnswer only stops a broken stream from taking all memory.
	maxAnswer = 64 << 20
)

// ErrBroken means that the connection ended before the answer came. The call may have been made.
var ErrBroken = errors.New("the connection ended")

// Opener sends a GET with these headers, and returns the body of a response with status 101.
type Opener func(ctx context.Context, server string, header http.Header) (io.ReadCloser, error)

// At returns an Opener for a path of servers that need no more than plain HTTP.
func At(client *http.Client, path string) Opener {
	return func(ctx context.Context, server string, header http.Header) (io.ReadCloser, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server+path, nil)
		if err != nil {
			return nil, err
		}
		request.Header = header
		response, err := client.Do(request)
		if err != nil {
			return nil, errors.Unwrap(err) // the URL means nothing to a reader
		}
		return response.Body, nil
	}
}

// Client keeps a connection to each server that it has lately called.
type Client struct {
	Open Opener

	mu    sync.Mutex
	lines map[string]*line
}

// line is one connection. Once ready is closed, it has a wire or an error.
type line struct {
	*wire
	ready chan struct{}
	err   error

	// These are under the client's lock. A retired line takes no more calls, and ends with its last.
	waiting map[uint64]chan frame
	// Last is the id of the latest call, and answered that of the latest answer.
	last, answered uint64
	retired        bool
}

// ticket has a call's id, and how its line stood when it began.
type ticket struct {
	id, answered uint64
	alone        bool
}

// Call returns the status and the answer of a server's Handler.
func (c *Client) Call(ctx context.Context, server, name string, body []byte) (status int, answer []byte, _ error) {
	if len(name) > MaxName {
		return 0, nil, fmt.Errorf("a name may be at most %d bytes", MaxName)
	}
	answered := make(chan frame, 1)
	l, t := c.enter(server, answered)
	select {
	case <-l.ready:
	case <-ctx.Done():
		c.leave(l, t)
		return 0, nil, ctx.Err()
	}
	if l.err != nil {
		return 0, nil, l.err
	}
	if l.awaitRoom(ctx) == nil && ctx.Err() == nil {
		l.send(frame{id: t.id, name: name, body: body}, t.alone)
	}
	select {
	case f, ok := <-answered:
		if !ok {
			return 0, nil, ErrBroken
		}
		return f.kind, f.body, nil
	case <-ctx.Done():
		l.send(frame{id: t.id, kind: kindCancel}, false)
		c.leave(l, t)
		return 0, nil, ctx.Err()
	}
}

func (c *Client) enter(server string, answered chan frame) (l *line, _ ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l = c.lines[server]; l == nil || l.retired {
		if l = (&line{ready: make(chan struct{}), waiting: map[uint64]chan frame{}}); c.lines == nil {
			c.lines = map[string]*line{}
		}
		c.lines[server] = l
		go c.run(server, l)
	}
	l.last++
	l.waiting[l.last] = answered
	return l, ticket{l.last, l.answered, len(l.waiting) == 1 && l.answered == l.last-1}
}

// leave gives a call up. If the line has been silent all the while, it may be dead, so later calls get a new one.
func (c *Client) leave(l *line, t ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(l.waiting, t.id)
	if l.wire != nil {
		l.retired = l.retired || l.answered == t.answered
		l.endIfDone()
	}
}

func (l *line) endIfDone() {
	if l.retired && len(l.waiting) == 0 {
		l.end(nil)
	}
}

func (c *Client) run(server string, l *line) {
	ctx, cancel := context.WithTimeout(context.Background(), openLimit)
	body, err := c.Open(ctx, server, http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}})
	cancel()
	conn, upgraded := body.(io.ReadWriteCloser)
	if err == nil && !upgraded {
		err = errors.Join(errors.New("the server did not take the connection over"), body.Close())
	}
	if l.err = err; err == nil {
		c.use(l, conn)
	} else {
		defer close(l.ready) // only once no call can join it
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lines[server] == l {
		delete(c.lines, server)
	}
	for _, answered := range l.waiting {
		close(answered)
	}
}

func (c *Client) use(l *line, conn io.ReadWriteCloser) {
	c.mu.Lock()
	l.wire = newWire(conn)
	c.mu.Unlock()
	close(l.ready)
	go c.retireWhenIdle(l)
	for r := bufio.NewReaderSize(conn, bufferSize); ; {
		f, err := readFrame(r, maxAnswer)
		if err != nil {
			l.end(err)
			return
		}
		c.mu.Lock()
		answered := l.waiting[f.id]
		delete(l.waiting, f.id)
		l.answered = f.id
		l.endIfDone()
		c.mu.Unlock()
		if answered != nil {
			answered <- f
		}
	}
}

func (c *Client) retireWhenIdle(l *line) {
	for seen := uint64(0); ; {
		select {
		case <-l.life.Done():
			return
		case <-time.After(idleLimit):
		}
		c.mu.Lock()
		l.retired, seen = l.retired || l.last == seen, l.last
		l.endIfDone()
		c.mu.Unlock()
	}
}
