package multiplex

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

type rig struct {
	Client
	address string
	server  Server
	opened  atomic.Int32
	// A call named "wait" tells began, and then ended why its context did.
	began, release chan struct{}
	ended          chan error
}

const testLimit = 1 << 20

func newRig(t *testing.T) *rig {
	r := &rig{began: make(chan struct{}), release: make(chan struct{}), ended: make(chan error, 1)}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		r.opened.Add(1)
		r.server.Serve(w, testLimit, r.handle)
	}))
	t.Cleanup(func() { r.server.Shutdown(t.Context()); front.Close() })
	r.address, r.Open = front.Listener.Addr().String(), At(front.Client(), "/")
	return r
}

func (r *rig) handle(ctx context.Context, name string, body []byte) (int, []byte) {
	if name == "wait" {
		r.began <- struct{}{}
		select {
		case <-ctx.Done():
		case <-r.release:
		}
		r.ended <- ctx.Err()
	}
	return http.StatusTeapot, append([]byte(name), body...)
}

func (r *rig) expectEcho(t *testing.T, name, body string) {
	status, answer, err := r.Call(t.Context(), r.address, name, []byte(body))
	if status != http.StatusTeapot || string(answer) != name+body || err != nil {
		t.Errorf("%s got %d, %.20q, %v", name, status, answer, err)
	}
}

func (r *rig) startWaiting(ctx context.Context) chan error {
	result := make(chan error, 1)
	go func() {
		_, _, err := r.Call(ctx, r.address, "wait", nil)
		result <- err
	}()
	<-r.began
	return result
}

func TestEachCallerGetsItsOwnAnswerPastASlowCall(t *testing.T) {
	r := newRig(t)
	ctx, giveUp := context.WithCancel(t.Context())
	slow := r.startWaiting(ctx)
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			for _, size := range []int{0, 1, 100, fullAt + i, 7} {
				r.expectEcho(t, fmt.Sprint(i), strings.Repeat("x", size))
			}
		})
	}
	callers.Wait()
	giveUp()
	if caller, handler := <-slow, <-r.ended; !errors.Is(caller, context.Canceled) || handler == nil {
		t.Errorf("the caller has %v, and the handler %v", caller, handler)
	}
	if r.expectEcho(t, "after", ""); r.opened.Load() != 1 {
		t.Errorf("it took %d connections", r.opened.Load())
	}
}

func TestASilentConnectionIsNotUsedAgain(t *testing.T) {
	r := newRig(t)
	ctx, giveUp := context.WithCancel(t.Context())
	first, second := r.startWaiting(ctx), r.startWaiting(t.Context())
	giveUp()
	_, _ = <-first, <-r.ended
	if r.expectEcho(t, "next", ""); r.opened.Load() != 2 {
		t.Errorf("it took %d connections", r.opened.Load())
	}
	if close(r.release); <-second != nil {
		t.Error("the other call on it was lost")
	}
}

func TestABodyOverTheLimitEndsEveryCallOnItsConnection(t *testing.T) {
	r := newRig(t)
	other := r.startWaiting(t.Context())
	_, _, err := r.Call(t.Context(), r.address, "large", make([]byte, testLimit+1))
	if caller, handler := <-other, <-r.ended; !errors.Is(err, ErrBroken) || !errors.Is(caller, ErrBroken) || handler == nil {
		t.Errorf("got %v; the other caller has %v, and its handler %v", err, caller, handler)
	}
	r.expectEcho(t, "again", "")
}

func TestAShutdownLetsAnswersLeave(t *testing.T) {
	r := newRig(t)
	result := r.startWaiting(t.Context())
	go close(r.release)
	if r.server.Shutdown(t.Context()); <-result != nil {
		t.Error("the answer was lost")
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(frame{7, http.StatusOK, "name", []byte("body")}.appendTo(nil))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if got, err := readFrame(bufio.NewReader(bytes.NewReader(encoded)), 100); err == nil && !bytes.HasPrefix(encoded, got.appendTo(nil)) {
			t.Errorf("%q became %+v", encoded, got)
		}
	})
}
