package multiplex

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Handler answers one call, with an HTTP status. Its context ends when the caller gives up or is lost.
type Handler func(ctx context.Context, name string, body []byte) (status int, answer []byte)

// Server has the connections that it has taken over, which an http.Server forgets. Its zero value is ready.
type Server struct{ sessions sync.Map }

// Wanted reports whether a request is a Client's.
func Wanted(r *http.Request) bool { return r.Header.Get("Upgrade") == protocol }

// Serve takes over a request's connection, and answers calls until it ends. A body over maxBody ends it.
func (s *Server) Serve(w http.ResponseWriter, maxBody int, handler Handler) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// If this fails, so does the first read.
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n")
	se := &session{wire: newWire(conn), handler: handler, idle: make(chan job), cancels: map[uint64]context.CancelFunc{}}
	s.sessions.Store(se, nil)
	defer s.sessions.Delete(se)
	se.end(se.read(bufio.NewReaderSize(buffered, bufferSize), maxBody))
}

// Shutdown closes each connection once its calls have been answered, or ctx has ended.
func (s *Server) Shutdown(ctx context.Context) {
	for key := range s.sessions.Range {
		se := key.(*session)
		for ctx.Err() == nil && se.life.Err() == nil && (se.open.Load() > 0 || !se.flushed()) {
			time.Sleep(time.Millisecond)
		}
		se.end(nil)
	}
}

type session struct {
	*wire
	handler Handler
	open    atomic.Int64
	// idle is read by goroutines that have answered a call, whose stacks have grown already.
	idle chan job

	cancelsMu sync.Mutex
	cancels   map[uint64]context.CancelFunc
}

type job struct {
	frame
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *session) read(r *bufio.Reader, maxBody int) error {
	defer close(s.idle)
	defer s.cancelAll()
	for {
		f, err := readFrame(r, maxBody)
		if err == nil {
			err = s.awaitRoom(s.life)
		}
		if err != nil {
			return err
		} else if f.kind == kindCall {
			s.start(f)
		} else if cancel := s.forget(f.id); cancel != nil {
			cancel()
		}
	}
}

func (s *session) start(f frame) {
	j := job{frame: f}
	j.ctx, j.cancel = context.WithCancel(context.Background()) // a parent would cost more than cancelAll
	s.open.Add(1)
	s.cancelsMu.Lock()
	s.cancels[f.id] = j.cancel
	s.cancelsMu.Unlock()
	select {
	case s.idle <- j:
	default:
		go func() {
			for more := true; more; j, more = <-s.idle {
				s.answer(&j)
			}
		}()
	}
}

func (s *session) answer(j *job) {
	status, answer := s.handler(j.ctx, j.name, j.body)
	if s.awaitRoom(j.ctx) == nil && s.forget(j.id) != nil {
		s.send(frame{id: j.id, kind: status, body: answer}, s.open.Load() == 1)
	}
	j.cancel()
	*j = job{} // an idle goroutine keeps no body
	s.open.Add(-1)
}

func (s *session) cancelAll() {
	s.cancelsMu.Lock()
	defer s.cancelsMu.Unlock()
	for _, cancel := range s.cancels {
		cancel()
	}
	clear(s.cancels)
}

func (s *session) forget(id uint64) context.CancelFunc {
	s.cancelsMu.Lock()
	defer s.cancelsMu.Unlock()
	cancel := s.cancels[id]
	delete(s.cancels, id)
	return cancel
}
