package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/txn"
	"github.com/gale/gale/exec/store"
)

// simulation runs the coordinator, the ledger and real stores. Each worker counts its own source into its own shard,
// so a copy is right if its count is the committed position. Messages wait in one heap, those of old attempts too.
type simulation struct {
	*testing.T
	random  *rand.Rand
	store   string
	nodes   map[string]*store.DB
	pending []func()

	ledger    conf.Ledger
	positions [simulatedWorkers]int
	attempt   *attempt
}

const simulatedWorkers = 3

type attempt struct {
	*txn.Coordinator
	number     uint64
	at, counts [simulatedWorkers]int
	committing bool
}

var countKey = []byte("count")

func (s *simulation) send(deliver func()) { s.pending = append(s.pending, deliver) }

func (s *simulation) count(node string, shard int) int {
	answer, _, err := s.nodes[node].Read(s.store, s.ledger, control.Query{Shard: shard, Spans: control.Entries{}.With(countKey, nil)})
	check(s.T, err)
	for _, value := range answer.Entries.All() {
		n, _ := strconv.Atoi(string(value))
		return n
	}
	return 0
}

// rollBack follows any crash. The attempt before does not know, and goes on for as long as it has messages.
func (s *simulation) rollBack(number uint64) {
	s.attempt = &attempt{Coordinator: txn.NewCoordinator(s.ledger.Number, simulatedWorkers, 0, 0), number: number, at: s.positions}
	for index, shard := range s.ledger.Shards {
		s.attempt.counts[index] = s.count(shard.Holders[s.random.IntN(len(shard.Holders))], index)
	}
}

func (s *simulation) endTransaction(a *attempt) {
	number := a.Call(0)
	for worker := range simulatedWorkers {
		outcome, read := txn.Outcome{Commit: conf.Commit{Attempt: a.number, Number: number}}, s.random.IntN(3)
		if read == 0 {
			s.send(func() { a.Done(outcome) })
			continue
		}
		a.at[worker], a.counts[worker] = a.at[worker]+read, a.counts[worker]+read
		outcome.Positions = map[string]conf.Positions{"source": {strconv.Itoa(worker): []byte(strconv.Itoa(a.at[worker]))}}
		outcome.Receipt = conf.Receipt{}
		stage := control.Stage{Attempt: a.number, Number: number,
			Changes: map[int]control.Entries{worker: control.Entries{}.With(countKey, []byte(strconv.Itoa(a.counts[worker])))}}
		unanswered := len(s.nodes)
		for _, node := range []string{"a", "b"} {
			s.send(func() {
				if s.random.IntN(40) > 0 {
					check(s.T, s.nodes[node].Stage(s.store, stage))
					outcome.Receipt.Sign(worker, node)
				}
				if unanswered--; unanswered == 0 && len(outcome.Receipt) > 0 {
					s.send(func() { a.Done(outcome) })
				}
			})
		}
	}
}

func (s *simulation) commit(a *attempt, commit conf.Commit) {
	ledger, err := s.ledger.Committed(commit)
	if a != s.attempt || err != nil {
		return
	}
	s.ledger = ledger
	for worker := range s.positions {
		if position, moved := commit.Positions["source"][strconv.Itoa(worker)]; moved {
			s.positions[worker], _ = strconv.Atoi(string(position))
		}
	}
	s.send(func() { a.Settle(0); a.committing = false })
}

func (s *simulation) checkCopies() {
	for index, shard := range s.ledger.Shards {
		for _, node := range shard.Holders {
			if got := s.count(node, index); got != s.positions[index] {
				s.Fatalf("%s: node %s counts %d in shard %d, whose source is at %d", s.store, node, got, index, s.positions[index])
			}
		}
	}
}

func TestCopiesMatchPositionsWhateverIsReorderedLostOrRolledBack(t *testing.T) {
	nodes := map[string]*store.DB{"a": store.New(t.TempDir(), false), "b": store.New(t.TempDir(), false)}
	defer func() { check(t, nodes["a"].Close()); check(t, nodes["b"].Close()) }()
	for seed := range uint64(30) {
		s := &simulation{T: t, random: rand.New(rand.NewPCG(seed, 0)), store: fmt.Sprint("seed ", seed), nodes: nodes}
		s.rollBack(1)
		for range 1500 {
			a := s.attempt
			if outcome, ready := a.Ready(); ready && !a.committing {
				a.committing = true
				s.send(func() { s.commit(a, outcome.Commit) })
			}
			switch dice := s.random.IntN(100); {
			case dice == 0:
				s.rollBack(a.number + 1)
			case dice == 1: // rarely, so that copies fall many commits and attempts behind
				s.checkCopies()
			case dice < 15 && a.Due() < txn.Patience:
				s.endTransaction(a)
			case len(s.pending) > 0:
				i := s.random.IntN(len(s.pending))
				deliver := s.pending[i]
				s.pending = slices.Delete(s.pending, i, i+1)
				deliver()
			}
		}
		if s.checkCopies(); slices.Max(s.positions[:]) == 0 {
			t.Errorf("%s: nothing committed", s.store)
		}
	}
}
