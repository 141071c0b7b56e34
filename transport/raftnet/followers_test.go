package raftnet

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

func TestOnlyNonvotersAreSparedExchanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f Followers
		crowd := map[string]bool{}
		for i := range 200 {
			crowd[fmt.Sprint(i)] = true
		}
		f.SetNonvoters(crowd)
		// sent makes a request every 50 ms for ten seconds, and returns how many left.
		sent := func(node string, request func(turn uint64) raft.AppendEntriesRequest) (count int) {
			for turn, end := uint64(1), time.Now().Add(10*time.Second); time.Now().Before(end); turn++ {
				var response raft.AppendEntriesResponse
				err := f.exchange(node, new(request(turn)), &response, func() error { count, response.Success = count+1, true; return nil })
				if err != nil || !response.Success {
					t.Fatalf("got %+v, %v", response, err)
				}
				time.Sleep(50 * time.Millisecond)
			}
			return count
		}
		for name, c := range map[string]struct {
			request func(uint64) raft.AppendEntriesRequest
			want    int
		}{
			"heartbeats": {func(uint64) raft.AppendEntriesRequest { return raft.AppendEntriesRequest{} }, 51},
			"one commit": {func(uint64) raft.AppendEntriesRequest {
				return raft.AppendEntriesRequest{PrevLogEntry: 999, LeaderCommitIndex: 999}
			}, 10},
			"new commits": {func(turn uint64) raft.AppendEntriesRequest {
				return raft.AppendEntriesRequest{PrevLogEntry: 999, LeaderCommitIndex: turn}
			}, 200},
		} {
			if voter, other := sent("voter", c.request), sent("0", c.request); voter != 200 || other != c.want {
				t.Errorf("%s: a voter got %d and another %d, want 200 and %d", name, voter, other, c.want)
			}
		}
	})
}

func TestSilenceLastsUntilAnAnswerOrANewTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f Followers
		ask := func(node string, term uint64, outcome error) {
			_ = f.exchange(node, &raft.AppendEntriesRequest{Term: term}, new(raft.AppendEntriesResponse), func() error {
				time.Sleep(time.Second)
				return outcome
			})
		}
		expect := func(want time.Duration) {
			t.Helper()
			if got := f.SilentFor("a"); got != want {
				t.Errorf("it is silent for %s, want %s", got, want)
			}
		}
		timeout := errors.New("time-out")
		ask("a", 1, timeout)
		ask("a", 1, timeout)
		expect(2 * time.Second)
		ask("a", 1, nil)
		expect(0)
		ask("a", 1, timeout)
		ask("b", 2, nil)
		expect(0)
	})
}
