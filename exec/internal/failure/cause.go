package failure

import (
	"encoding/binary"
	"errors"

	"github.com/gale/gale/exec/tuple"
)

// Reason says what kind of failure ended a tree.
type Reason uint8

// The reasons.
const (
	// Errored means that a bolt failed a tuple or panicked.
	Errored Reason = iota
	// TimedOut means that a task kept a tuple too long, or that nothing was heard of the tree.
	TimedOut
	// Lost means that a worker or link went away, through no known fault of the tuple.
	Lost
)

func (r Reason) String() string { return [...]string{"error", "timeout", "worker-lost"}[r] }

// Cause is why a tree failed.
type Cause struct {
	Reason Reason
	Blame  Blame
	// Culprit, unless 0, stands for an input that hung its bolt on its last attempt.
	Culprit   uint16
	Component string
	Message   string
}

// Blame says whose fault a failure seems to be.
type Blame uint8

// The blames.
const (
	// OnNobody is for a tuple that was only in the way. It is no attempt.
	OnNobody Blame = iota
	// OnTuple is for a tuple that failed by itself.
	OnTuple
	// OnGroup is for a tuple that failed with others, any of which may be the cause.
	OnGroup
	// OnOutage is for a tuple at a task that is failing many and passing none. Its attempts start again.
	OnOutage
	// OnOvertaken is OnTuple for a replay at a task that has passed a tuple since its last new failure, and so is in no outage.
	OnOvertaken
)

// Append encodes the cause.
func (c Cause) Append(buf []byte) []byte {
	buf = binary.AppendUvarint(append(buf, byte(c.Reason), byte(c.Blame)), uint64(c.Culprit))
	return tuple.AppendText(tuple.AppendText(buf, c.Component), c.Message)
}

// Read replaces the cause with an encoded one.
func (c *Cause) Read(r *tuple.Reader) error {
	reason, blame := r.Uvarint(), r.Uvarint()
	if reason > uint64(Lost) || blame > uint64(OnOvertaken) {
		return errors.New("unknown reason for a failure")
	}
	*c = Cause{Reason: Reason(reason), Blame: Blame(blame), Culprit: uint16(r.Uvarint()), Component: r.Text(), Message: r.Text()}
	return r.Err()
}
