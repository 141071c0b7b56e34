package raftnet

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// MaxBatch is the most entries that one exchange carries.
	MaxBatch = 64
	// Raft would have 26 exchanges a second with each follower at rest, and one for each entry. Non-voters decide nothing, so
	// theirs are spaced out by these times for each non-voter. The leader's work then stops growing with their number.
	heartbeatSpacing, entrySpacing = time.Millisecond, 250 * time.Microsecond
	// maxHeartbeatSpacing leaves a non-voter well within the time after which it forgets who leads.
	maxHeartbeatSpacing = 250 * time.Millisecond
	// repeatAfter is how often a non-voter is told a commit index that it has already confirmed, in case it has restarted.
	repeatAfter = time.Second
)

// Followers is what a leader's transport knows of the other nodes. The zero value takes all for voters.
type Followers struct {
	mu        sync.Mutex
	nonvoters map[string]bool
	term      uint64
	byID      map[string]*follower
}

type follower struct {
	// asked is when the oldest exchange began that has had no answer, or zero.
	asked time.Time
	// beat and sent are when the last heartbeat and the last entries left.
	beat, sent time.Time
	// confirmed is the last request without entries that it accepted, with its answer and the time of that.
	confirmed   position
	answer      raft.AppendEntriesResponse
	confirmedAt time.Time
}

type position struct{ previous, commit uint64 }

// SetNonvoters says which nodes have no vote. A voter must not be among them, since its answers keep up the leader's lease.
func (f *Followers) SetNonvoters(nonvoters map[string]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nonvoters = nonvoters
}

// SilentFor returns how long a node has left this leader without an answer.
func (f *Followers) SilentFor(node string) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.byID[node]; known != nil && !known.asked.IsZero() {
		return time.Since(known.asked)
	}
	return 0
}

func (f *Followers) exchange(node string, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse, send func() error) error {
	at := position{request.PrevLogEntry, request.LeaderCommitIndex}
	empty := len(request.Entries) == 0
	heartbeat := empty && at == position{}

	f.mu.Lock()
	defer f.mu.Unlock()
	to := f.follower(node, request.Term)
	switch crowd := time.Duration(len(f.nonvoters)); {
	case !f.nonvoters[node]:
	case heartbeat:
		f.space(&to.beat, min(crowd*heartbeatSpacing, maxHeartbeatSpacing))
	case empty && at == to.confirmed && time.Since(to.confirmedAt) < repeatAfter:
		*response = to.answer
		return nil
	case !empty && len(request.Entries) < MaxBatch: // a full batch is for a node that is catching up
		f.space(&to.sent, crowd*entrySpacing)
	}
	if to.asked.IsZero() {
		to.asked = time.Now()
	}
	f.mu.Unlock()
	err := send()
	f.mu.Lock()
	if err != nil {
		return err
	}
	to.asked = time.Time{}
	if empty && !heartbeat && response.Success {
		to.confirmed, to.answer, to.confirmedAt = at, *response, time.Now()
	}
	return nil
}

// follower needs mu. Nothing is remembered from one term to the next.
func (f *Followers) follower(node string, term uint64) *follower {
	if term < f.term {
		return new(follower)
	}
	if term > f.term || f.byID == nil {
		f.term, f.byID = term, map[string]*follower{}
	}
	if f.byID[node] == nil {
		f.byID[node] = new(follower)
	}
	return f.byID[node]
}

// space waits until some time after the last of a kind of exchange. It needs mu, and lets go of it meanwhile.
func (f *Followers) space(last *time.Time, spacing time.Duration) {
	wait := time.Until(last.Add(spacing))
	f.mu.Unlock()
	time.Sleep(wait)
	f.mu.Lock()
	*last = time.Now()
}
