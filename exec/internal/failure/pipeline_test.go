package failure

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A child answers a round of tries at a time. One that batches fails them all if any is bad.
func TestRetriesShareRoundTripsAndOnlyBadInputsAreSetAside(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		q, batches := Queue[int]{MaxAttempts: 5, Pipelines: true}, seed%2 == 0
		var keys []string
		var bad, setAside []int
		for n := range 40 {
			if keys = append(keys, []string{"", string(rune('a' + random.IntN(20)))}[seed/2%2]); n == 0 || random.IntN(2) == 0 {
				bad = append(bad, n)
			}
			held := q.Holds(keys[n])
			if e := q.Add(uint64(n), n, keys[n], 1); !held {
				q.Failed(e, errBad, 0)
			}
		}
		q.Passed(q.Output(40))
		var out []*Entry[int]
		rounds, latest := 0, map[string]int{}
		for !q.Empty() {
			switch e, action, _ := q.Next(0, false); action {
			case SetAside:
				setAside = append(setAside, e.Value)
				q.Finished(e)
			case Try, Join:
				if key := keys[e.Value]; key != "" && e.Value < latest[key] || action == Try && len(out) > 0 {
					t.Fatalf("seed %d: %d is tried out of turn", seed, e.Value)
				}
				out, latest[keys[e.Value]] = append(out, e), e.Value
			case Wait:
				if rounds++; len(out) == 0 {
					t.Fatalf("seed %d: it waits for nothing", seed)
				}
				spoiled := batches && slices.ContainsFunc(out, func(e *Entry[int]) bool { return slices.Contains(bad, e.Value) })
				for _, e := range out {
					if spoiled || slices.Contains(bad, e.Value) {
						q.Failed(e, errBad, 0)
					} else {
						q.Passed(e)
					}
				}
				out = nil
			default:
			}
		}
		if !slices.Equal(setAside, bad) {
			t.Errorf("seed %d: %v were set aside, want %v", seed, setAside, bad)
		}
		if !batches && keys[0] == "" && rounds > len(bad)+3 {
			t.Errorf("seed %d: %d bad inputs took %d round trips", seed, len(bad), rounds)
		}
	}
}
