package syslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxMessage is four times what a datagram can hold.
const maxMessage = 256 << 10

var (
	errTooLong = fmt.Errorf("the message has more than the limit of %d KiB, so only its start is kept", maxMessage>>10)
	errCut     = errors.New("the connection ended within the message")
)

// frames cuts a stream into messages, each of which follows its length or ends at a line feed or a NUL, as in RFC 6587.
type frames struct {
	in      *bufio.Reader
	message []byte
}

// next returns a message, which is good until the next call, with any flaw in it. There may be one along with the error that ends the stream.
func (f *frames) next() (message []byte, flaw, err error) {
	f.message = f.message[:0]
	length, counted := f.length()
	if counted {
		flaw, err = f.readCounted(length)
	} else {
		flaw, err = f.readLine()
	}
	return trimEnd(f.message), flaw, err
}

func trimEnd(message []byte) []byte { return bytes.TrimRight(message, "\r\n\x00") }

// length takes digits and a space if a priority follows them. It never waits for a byte beyond the end of a line.
func (f *frames) length() (length int, counted bool) {
	const mostDigits = 9
	for i := 0; i <= mostDigits; i++ {
		ahead, err := f.in.Peek(i + 1)
		if err != nil {
			break
		}
		if c := ahead[i]; '0' <= c && c <= '9' && (i > 0 || c != '0') {
			length = 10*length + int(c-'0')
			continue
		} else if c != ' ' || i == 0 {
			break
		}
		if ahead, err = f.in.Peek(i + 2); err == nil && ahead[i+1] == '<' {
			_, _ = f.in.Discard(i + 1) // it has been peeked at
			return length, true
		}
		break
	}
	return 0, false
}

// keep adds what there is room for.
func (f *frames) keep(part []byte) (flaw error) {
	room := maxMessage - len(f.message)
	if f.message = append(f.message, part[:min(len(part), room)]...); len(part) > room {
		return errTooLong
	}
	return nil
}

// buffered waits for some bytes, and returns all that have come.
func (f *frames) buffered() ([]byte, error) {
	if _, err := f.in.Peek(1); err != nil {
		return nil, err
	}
	return f.in.Peek(f.in.Buffered())
}

func (f *frames) readCounted(length int) (flaw, _ error) {
	for length > 0 {
		part, err := f.buffered()
		if err != nil {
			return errCut, err
		}
		part = part[:min(len(part), length)]
		if length -= len(part); f.keep(part) != nil {
			flaw = errTooLong
		}
		_, _ = f.in.Discard(len(part)) // it is buffered
	}
	return flaw, nil
}

// readLine takes a last line with no end as whole only if the sender has closed the connection.
func (f *frames) readLine() (flaw, _ error) {
	for {
		part, err := f.buffered()
		if err != nil && !errors.Is(err, io.EOF) && len(f.message) > 0 {
			return errCut, err
		} else if err != nil {
			return flaw, err
		}
		taken, end := len(part), bytes.IndexAny(part, "\n\x00")
		if end >= 0 {
			part, taken = part[:end], end+1
		}
		if f.keep(part) != nil {
			flaw = errTooLong
		}
		if _, _ = f.in.Discard(taken); end >= 0 {
			return flaw, nil
		}
	}
}
