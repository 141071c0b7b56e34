package multilang

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

var errBehind = errors.New("an earlier input with its key has failed")

// stateful is a bolt whose child has managed state. A key's state is lent to the child with that key's first input
// of a transaction, and taken back at its end, so that no input waits for a round trip.
// Of what is large, the child reads only the entries that it uses, and gives back only those.
type stateful struct {
	*bolt
	state scriptState
	// largeStates has the version of the names of each key that has too many to lend.
	largeStates map[topology.Key]int64
	page        wire.Page
	owners      owners
	checks      *checks
	check       *check
	// readAt is when the child last waited for entries.
	readAt time.Time
	// lent lists the keys that the child has, which it knows by their place in it, from 1.
	lent    []topology.Key
	numbers map[topology.Key]int
	// timing means that the child has not yet settled a timer.
	timing bool
	// keyOf has the key of each input that the child has, by id.
	keyOf map[uint64]int
	// Until it is told to resume, the child gives back the inputs with a blocked key or, if it is late, all.
	blocked []int
	late    bool
	// retried means that an input which fails is given to the child again.
	retried bool
	// fault is what must roll the transaction back.
	fault error
}

func newStateful(command Command, state scriptState, checks *checks) *stateful {
	s := &stateful{bolt: newBolt(command), state: state, checks: checks, largeStates: map[topology.Key]int64{}, numbers: map[topology.Key]int{}, keyOf: map[uint64]int{}}
	s.managed = s
	return s
}

func (s *stateful) Open(task *topology.Task) error {
	s.check = s.checks.of(task.ID())
	s.retried = task.Topology().SettingsOf(task.Topology().Component(task.Component())).MaxAttempts > 1
	if err := s.bolt.Open(task); err != nil || s.keepsState {
		s.page.Encoder, s.state.sortsIndexes, s.state.ordered = s.encoder, s.sortsIndexes, s.readsEntries
		return err
	}
	return errors.Join(fmt.Errorf("%s does not use gale's own storm module, which managed state needs", s.program), s.Close())
}

// lend adds the present key to the message that was appended last, and returns its number.
func (s *stateful) lend(out *out) int {
	key := out.Key()
	if probing := s.relay.Probing(); probing || s.relay.Careful() || s.check.on() {
		s.outgoing = wire.WithUndo(s.outgoing, probing)
	}
	if s.check.on() {
		s.outgoing = wire.WithCheck(s.outgoing)
	}
	if number, lent := s.numbers[key]; lent {
		s.outgoing = wire.WithKey(s.outgoing, number)
		return number
	}
	s.lent = append(s.lent, key)
	s.numbers[key] = len(s.lent)
	s.outgoing = wire.WithKey(s.outgoing, len(s.lent))
	s.withState(key, out)
	return len(s.lent)
}

// Process waits a little for an input that is tried ahead of its turn, since that must not outlast the call.
func (s *stateful) Process(in topology.Tuple, out *out) error {
	if err := s.bolt.Process(in, out); err != nil {
		return err
	}
	if s.relay.Probing() {
		deadline := time.Now().Add(heartbeatPeriod)
		s.waitWhile(func() bool { return s.relay.Holds(out.Hold()) && time.Now().Before(deadline) }, out)
	}
	return s.resume(out)
}

func (s *stateful) Flush(reason topology.FlushReason, out *out) error {
	return cmp.Or(s.bolt.Flush(reason, out), s.resume(out))
}

// resume follows a failure. Inputs that were on their way with the same key must come back first, and so be queued ahead of all later ones.
// Those wait for the answer to the retry, which comes after them. Only where there is none must the child be waited for.
func (s *stateful) resume(out *out) error {
	if s.over == nil && (s.late || len(s.blocked) > 0 && !s.retried) {
		s.catchUp(out)
		s.outgoing, s.blocked, s.late = append(s.outgoing, wire.Resume...), nil, false
	}
	for _, key := range s.blocked {
		s.outgoing = wire.AppendResume(s.outgoing, key)
	}
	s.blocked = s.blocked[:0]
	return s.fate(out)
}

// failed precedes the settling of an input that the child has failed.
func (s *stateful) failed(id uint64, input topology.Held) {
	s.blocked = append(s.blocked, s.keyOf[id])
	if !s.relay.Withdrawn(input) {
		s.relay.TakeCare()
	}
}

// withdraw takes the child's word that nothing is left of an input, because it was undone or never tried.
func (s *stateful) withdraw(m *wire.Message) {
	id := wire.InputID(m.ID)
	input, open := s.held[id]
	if !open {
		return
	}
	if id == s.unsent.input {
		s.unsent.drop()
	}
	if m.Command == "undone" {
		s.relay.Withdraw(input)
		return
	}
	s.window.Settled(id, s.polled)
	delete(s.held, id)
	if m.Command == "late" {
		s.late = true
		s.relay.Defer(input)
	} else {
		s.relay.Requeue(input, errBehind)
	}
}

func (s *stateful) Timer(at time.Time, out *out) error {
	var err error
	if s.outgoing, err = s.encoder.AppendTimer(s.outgoing, at, out.KeyTuple()); err != nil {
		return err
	}
	s.lend(out)
	s.timing = true
	s.mark()
	deadline := time.Now().Add(s.patience)
	if s.waitWhile(func() bool { return s.timing && time.Now().Before(deadline) }, out); s.timing && s.over == nil {
		s.end(silence(s.patience))
	}
	return s.takeBack(out)
}

func (s *stateful) Finish(_ topology.Transaction, out *out) error {
	if len(s.lent) > 0 {
		s.check.count()
	}
	return s.takeBack(out)
}

// takeBack is called while the child holds no input, so nothing that it has lent can still change.
func (s *stateful) takeBack(out *out) error {
	if len(s.lent) > 0 && s.over == nil {
		s.outgoing = append(s.outgoing, wire.Save...)
		s.catchUp(out)
		if s.over != nil || s.fault != nil {
			s.check.start()
		}
	}
	s.lent = s.lent[:0]
	clear(s.numbers)
	clear(s.keyOf)
	return errors.Join(s.fault, s.fate(out))
}

// take applies a key's state or a change to its timers, or answers a read.
func (s *stateful) take(m *wire.Message, out *out) {
	number := wire.InputID(m.ID)
	encoded, err := m.Row.Encoded()
	if err = cmp.Or(m.Unfit, err); number < 1 || number > uint64(len(s.lent)) {
		err = errors.New("it used a tuple's state or timers after it had settled the tuple")
	}
	if err == nil {
		key := s.lent[number-1]
		out.WithKey(key, func() {
			switch m.Command {
			case "timer":
				setTimer(tuple.New(nil, 0, string(encoded)), out)
			case "read":
				err, s.readAt = s.read(m.Values, out), time.Now()
				s.send()
			default:
				if _, isPatch := patchOfNames(m.Values); !isPatch {
					delete(s.largeStates, key)
				}
				err = s.state.save(m.Values, out)
			}
		})
	}
	if err != nil && m.Command == "read" { // the child would wait for ever
		s.end(fmt.Errorf("its read of the state cannot be answered: %w", err))
	} else if err != nil {
		s.fault = fmt.Errorf("the child's %s cannot be stored: %w", m.Command, err)
	}
}

// setTimer takes Unix milliseconds, and whether to set or to cancel.
func setTimer(values topology.Tuple, out *out) {
	milliseconds, _ := values.At(0).Int()
	if set, _ := values.At(1).Bool(); set {
		out.SetTimer(time.UnixMilli(milliseconds))
	} else {
		out.CancelTimer(time.UnixMilli(milliseconds))
	}
}
