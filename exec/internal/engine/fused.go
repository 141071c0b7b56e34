package engine

import (
	"math/rand/v2"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// Fused joins a task to one that runs within its emits, on its goroutine and with its outbox.
//
// The consumer's emits are anchored as the producer's are, so its input needs an edge id only if it is held
// or fails. Its errors and panics end here: the producer never sees them.
type Fused struct {
	task  *Task
	route tuple.Route
	// The input under way is encoded, or else what encode returns.
	encoded string
	encode  func() []byte
	direct  bool
	// returned is false from Enter until Process returns, and so also while it panics.
	returned bool
}

// Enter precedes a direct call of the consumer's Process. Recover must be deferred next, and Leave follow the call.
func (f *Fused) Enter() {
	f.direct, f.returned = true, false
	f.task.begin()
}

// Leave settles the input, given what Process returned.
func (f *Fused) Leave(err error) {
	if f.returned = true; err != nil || !f.Passed() {
		f.task.conclude(err)
	}
}

// Passed is the part of Leave for an input that needs only an ack. It does nothing for another.
func (f *Fused) Passed() bool {
	t := f.task
	if t.unusual {
		return false
	}
	f.returned, t.processing = true, false
	t.counts.Acked++
	return true
}

// Recover fails the input if Process has panicked.
func (f *Fused) Recover() {
	if f.returned {
		return
	}
	if value := recover(); value != nil {
		f.Leave(errorOfPanic(value))
	}
}

// pass gives the consumer an encoded tuple.
func (f *Fused) pass(encoded string) {
	f.encoded, f.direct = encoded, false
	t := f.task
	switch {
	case !t.opened:
	case t.x.closely:
		t.processClosely()
	default:
		t.begin()
		f.Leave(t.callProcess())
	}
	if !t.opened {
		t.x.xor ^= rand.Uint64() // the executor is stopping, and the tree must not be acked
	}
}

func (f *Fused) encodedInput() string {
	if f.direct {
		f.encoded, f.direct = f.task.x.arena.keep(f.encode()), false
	}
	return f.encoded
}

// Wiring changes whenever what DirectCalls returned must not be used, for now or for good.
func (s *Stream) Wiring() uint64 { return s.x.wiring }

// DirectCalls returns, if every subscriber is fused, a call for each that takes a tuple unencoded: a func(I),
// where I is the subscriber's input type. They hold while Wiring has the value returned, which is 0 to ask again
// later. Encode must encode the tuple being passed, and Skip must count it.
func (s *Stream) DirectCalls(encode func() []byte) (calls []any, wiring uint64) {
	if s.x.wiring == closeWiring {
		return nil, 0
	}
	for _, f := range s.fused {
		if len(s.outlets)+len(s.taps) > 0 || !f.task.opened {
			return nil, s.x.wiring
		}
		f.encode = encode
		calls = append(calls, f.task.instance.Direct(f))
	}
	return calls, s.x.wiring
}

// closeWiring is the wiring while a tuple is processed closely.
const closeWiring = 1

func (x *executor) setClosely(closely bool) {
	if x.closely, x.wiring = closely, closeWiring+1+x.instances; closely {
		x.wiring = closeWiring
	}
}

// rewire follows every change of a task's instance.
func (x *executor) rewire() {
	x.instances++
	x.setClosely(x.closely)
}

// arena turns bytes into strings that never change, with one allocation for many.
type arena struct{ chunk strings.Builder }

func (a *arena) keep(data []byte) string {
	if a.chunk.Cap()-a.chunk.Len() < len(data) {
		a.chunk.Reset()
		a.chunk.Grow(max(len(data), 16<<10))
	}
	a.chunk.Write(data)
	all := a.chunk.String()
	return all[len(all)-len(data):]
}
