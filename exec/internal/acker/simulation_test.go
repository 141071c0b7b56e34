package acker

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gale/gale/exec/internal/failure"
)

// Bolts fan out and join trees. Their reports arrive in any order, and crashes lose both tuples and reports.
func TestNoTreeIsAckedBeforeAllItsTuplesWhateverIsReorderedOrLost(t *testing.T) {
	type (
		tuple struct {
			edge  uint64
			roots []uint64
			depth int
		}
		report struct{ root, xor uint64 }
	)
	const messages = 40
	for seed := range uint64(100) {
		random, l := rand.New(rand.NewPCG(seed, 0)), NewLedger()
		var queued []tuple
		var reports []report
		var unprocessed []int // by sequence, which is also the id that the spout gives
		ended, acked := map[uint64]bool{}, 0
		emit := func(roots []uint64, depth int) (xor uint64) {
			for range random.IntN(4-depth) + max(0, 1-depth) {
				queued = append(queued, tuple{random.Uint64(), roots, depth})
				xor ^= queued[len(queued)-1].edge
				for _, root := range roots {
					unprocessed[root]++
				}
			}
			return xor
		}
		open := func() {
			sequence := uint64(len(unprocessed))
			unprocessed = append(unprocessed, 0)
			l.Open([]Opening{{ID: sequence, XOR: emit([]uint64{sequence}, 0)}}, 0)
		}
		process := func(inputs ...tuple) {
			xors := map[uint64]uint64{}
			var roots []uint64
			for _, in := range inputs {
				for _, root := range in.roots {
					xors[root] ^= in.edge
					roots = append(roots, root)
					unprocessed[root]--
				}
			}
			slices.Sort(roots)
			roots = slices.Compact(roots)
			children := emit(roots, min(inputs[0].depth+1, 3))
			for _, root := range roots {
				reports = append(reports, report{root, xors[root] ^ children})
			}
		}
		end := func(id uint64) {
			if ended[id] {
				t.Fatalf("seed %d: tree %d ended twice", seed, id)
			}
			ended[id] = true
		}
		for range messages {
			open()
		}
		for step := 0; acked < messages; step++ {
			switch dice, faulty := random.IntN(100), step < 2000; {
			case step > 100_000:
				t.Fatalf("seed %d: only %d were acked", seed, acked)
			case len(queued)+len(reports) == 0 || faulty && dice == 0:
				l.Sweep(2, failure.Cause{Reason: failure.TimedOut})
			case faulty && dice == 1:
				queued, reports = queued[len(queued)/8:], reports[len(reports)/8:]
			case faulty && dice == 2 && len(queued) > 0:
				l.Fail(takeAny(random, &queued).roots[0], failure.Cause{})
			case dice < 8 && len(queued) > 1:
				process(takeAny(random, &queued), takeAny(random, &queued))
			case dice < 50 && len(queued) > 0:
				process(takeAny(random, &queued))
			case len(reports) > 0:
				r := takeAny(random, &reports)
				l.Ack(r.root, r.xor)
			}
			outcomes := l.Collect(Outcomes{})
			for _, id := range outcomes.Acked {
				if end(id); unprocessed[id] != 0 {
					t.Fatalf("seed %d: tree %d was acked with %d tuples unprocessed", seed, id, unprocessed[id])
				}
				acked++
			}
			for _, failed := range outcomes.Failed {
				end(failed.ID)
				open()
			}
		}
	}
}

func takeAny[T any](random *rand.Rand, list *[]T) T {
	i := random.IntN(len(*list))
	taken := (*list)[i]
	*list = slices.Delete(*list, i, i+1)
	return taken
}
