package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport/rpc"
)

const (
	// proposeTimeout is how long a proposal is retried: enough for several elections.
	proposeTimeout = 15 * time.Second
	// attemptLimit ends a call to a leader that does not answer, if no other is elected before.
	attemptLimit = 2 * time.Second
	retryPause   = 50 * time.Millisecond
)

// ErrNoLeader means that no leader answered in time. A command may still take effect.
var ErrNoLeader = errors.New("the cluster has no leader: more than half of its voters must be up and reach each other (see `gale nodes`)")

// proposeCall commits a log entry on the leader. An empty entry asks only for the leader's index.
const proposeCall = rpc.Method[[]byte, outcome]("propose")

type outcome struct {
	Index   uint64      `json:"index"`
	Refusal fsm.Refusal `json:"refusal,omitempty"`
}

// Propose commits a command through the leader, and returns once this node's state includes it.
// If the state refused the command, the error is an fsm.Refusal.
func (l *Log) Propose(ctx context.Context, command fsm.Command) error {
	entry, err := fsm.Encode(command)
	if err != nil {
		return err
	}
	return l.propose(ctx, entry)
}

// Sync returns a state that includes every command committed before the call.
func (l *Log) Sync(ctx context.Context) (*fsm.State, error) {
	if err := l.propose(ctx, nil); err != nil {
		return nil, err
	}
	return l.State(), nil
}

func (l *Log) propose(ctx context.Context, entry []byte) error {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	result, err := l.askLeader(ctx, entry)
	for err != nil {
		select {
		case <-time.After(retryPause):
			result, err = l.askLeader(ctx, entry)
		case <-ctx.Done():
			if errors.Is(err, ErrNoLeader) {
				return err
			}
			return fmt.Errorf("%w: %w", ErrNoLeader, err)
		}
	}
	if _, err := l.Await(ctx, func(s *fsm.State) bool { return s.Index >= result.Index }); err != nil {
		return fmt.Errorf("this node has not caught up with the leader: %w", err)
	}
	l.current.Store(true)
	if result.Refusal != "" {
		return result.Refusal
	}
	return nil
}

func (l *Log) askLeader(ctx context.Context, entry []byte) (outcome, error) {
	switch leader := l.Leader(); leader {
	case "":
		return outcome{}, ErrNoLeader
	case l.self:
		return l.commit(entry)
	default:
		ctx, cancel := context.WithTimeout(ctx, attemptLimit)
		defer cancel()
		watch := time.AfterFunc(retryPause, func() { // the one that was asked may have died without a word
			defer cancel()
			for ctx.Err() == nil && cmp.Or(l.Leader(), leader) == leader {
				time.Sleep(retryPause)
			}
		})
		defer watch.Stop()
		return proposeCall.Call(ctx, l.calls, leader, entry)
	}
}

// groupWindow is how long proposals gather, to commit as one batch. Each batch has every node copy the map of runs,
// so the window grows with that: it is none below 50 runs, and 20 ms from 1,000.
func groupWindow(state *fsm.State) time.Duration {
	return time.Duration(min(len(state.Runs)/50, 20)) * time.Millisecond
}

// commit fails unless this node leads.
func (l *Log) commit(entry []byte) (outcome, error) {
	if len(entry) == 0 {
		// VerifyLeader would be cheaper, but it counts non-voters and does not wait for the state.
		err := l.raft.Barrier(attemptLimit).Error()
		return outcome{Index: l.State().Index}, err
	}
	if _, err := fsm.Decode(entry); err != nil { // from a newer node; in the log it would stop this one
		return outcome{Refusal: fsm.Refusal(err.Error())}, nil
	}
	if window := groupWindow(l.State()); window > 0 {
		time.Sleep(time.Until(time.Now().Truncate(window).Add(window)))
	}
	future := l.raft.Apply(entry, attemptLimit)
	if err := future.Error(); err != nil {
		return outcome{}, err
	}
	err, _ := future.Response().(error)
	if refusal, refused := errors.AsType[fsm.Refusal](err); refused {
		return outcome{Index: future.Index(), Refusal: refusal}, nil
	}
	return outcome{Index: future.Index()}, err
}
