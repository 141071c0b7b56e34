// Package rpc is how gale's own processes call each other: a POST to the call's name, over any connection.
//
// A call that fails returns an Error if the other side answered with one, and an Unreachable if it did not answer.
package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Error is a call's failure as the other side gave it. A handler returns one to set Code, by which callers tell it from others.
type Error struct {
	Code string
	Err  error
}

func (e Error) Error() string { return e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// Unreachable means that no whole answer came. The other side may have carried the call out.
type Unreachable struct{ Err error }

func (u Unreachable) Error() string { return u.Err.Error() }
func (u Unreachable) Unwrap() error { return u.Err }

const codeHeader = "Gale-Error-Code"

// Caller takes calls to one kind of target, such as nodes or workers. It uses Post.
type Caller interface {
	Post(ctx context.Context, target, name string, request []byte) (io.ReadCloser, error)
}

// Bounded is a Caller whose methods take no answer of more than so many bytes.
type Bounded interface{ MaxAnswer() int64 }

// ErrTooLarge refuses an answer that is past its caller's bound.
var ErrTooLarge = errors.New("it is larger than the limit")

// Mux routes the calls that a process answers.
type Mux interface {
	HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request))
}

// Method is the name and the types of one call.
type Method[In, Out any] string

// Handle answers the call.
func (m Method[In, Out]) Handle(mux Mux, answer func(context.Context, In) (Out, error)) {
	handle(mux, string(m), false, func(ctx context.Context, in In, w io.Writer) error {
		out, err := answer(ctx, in)
		if err != nil {
			return err
		}
		return encode(w, out)
	})
}

// Call makes the call.
func (m Method[In, Out]) Call(ctx context.Context, c Caller, target string, in In) (out Out, err error) {
	body, err := Stream[In](m).Open(ctx, c, target, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	answer, err := readAnswer(c, body)
	if err == nil {
		err = decode(bytes.NewReader(answer), &out)
	}
	if err != nil {
		return out, fmt.Errorf("read the answer of %s: %w", target, err)
	}
	return out, nil
}

func readAnswer(c Caller, body io.Reader) ([]byte, error) {
	bounded, isBounded := c.(Bounded)
	if isBounded {
		body = io.LimitReader(body, bounded.MaxAnswer()+1)
	}
	switch answer, err := io.ReadAll(body); {
	case err != nil:
		return nil, Unreachable{err}
	case isBounded && int64(len(answer)) > bounded.MaxAnswer():
		return nil, fmt.Errorf("%w of %d bytes", ErrTooLarge, bounded.MaxAnswer())
	default:
		return answer, nil
	}
}

// Stream is a call whose answer is a stream of bytes.
type Stream[In any] string

// Handle answers the call with what it opens.
func (s Stream[In]) Handle(mux Mux, open func(context.Context, In) (io.ReadCloser, error)) {
	s.HandleWriting(mux, func(ctx context.Context, in In, w io.Writer) error {
		body, err := open(ctx, in)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.Copy(w, body)
		return err
	})
}

// HandleWriting answers the call with what it writes. Each write is sent at once, since the next may be long in coming.
func (s Stream[In]) HandleWriting(mux Mux, write func(context.Context, In, io.Writer) error) {
	handle(mux, string(s), true, write)
}

// Open makes the call.
func (s Stream[In]) Open(ctx context.Context, c Caller, target string, in In) (io.ReadCloser, error) {
	var request bytes.Buffer
	if err := encode(&request, in); err != nil {
		return nil, err
	}
	return c.Post(ctx, target, string(s), request.Bytes())
}
