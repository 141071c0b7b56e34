package checkpointed

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/internal/keyed"
	"github.com/gale/gale/exec/internal/resend"
	"github.com/gale/gale/exec/internal/task"
)

// resent follows each resent tuple until the transaction that processed it has committed, or its attempt has ended without.
type resent struct {
	delivery *Delivery
	sent     []*sentTuple
}

type sentTuple struct {
	*resend.Tuple
	attempt *attempt
	// number is the transaction that has processed it, or 0.
	number atomic.Uint64
}

func (r *resent) MatchesKeys(bolt string) bool {
	return keyed.Matches(r.delivery.attempt.Load().terms.Load().Slots, bolt)
}

func (r *resent) Send(t *resend.Tuple, to *task.Task) {
	s := &sentTuple{Tuple: t, attempt: Of(to).x.attempt}
	r.sent = append(r.sent, s)
	Of(to).receipts.offer(s)
}

func (r *resent) Collect(done func(*resend.Tuple), again func(*resend.Tuple, time.Duration)) {
	current := r.delivery.attempt.Load()
	r.sent = slices.DeleteFunc(r.sent, func(s *sentTuple) bool {
		switch number := s.number.Load(); {
		case number != 0 && number <= max(s.attempt.settled.Load(), s.attempt.committed.Load()):
			done(s.Tuple)
		case s.attempt != current && s.attempt.retired.Load():
			again(s.Tuple, 0)
		default:
			return false
		}
		return true
	})
}
