package feed

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestAPositionNeverPassesAnUnackedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := window[int, int]{form: asEmitted[int]{}}
		var ids []uint64
		acked, positions := map[uint64]bool{}, map[string]string{}
		for id, silent := range rapid.SliceOf(rapid.Bool()).Draw(t, "silent") {
			w.add([]Record[int]{{Partition: fmt.Sprint(id % 3), After: fmt.Sprint(id), Silent: silent}})
			ids, acked[uint64(id)] = append(ids, uint64(id)), silent
		}
		for _, id := range rapid.Permutation(ids).Draw(t, "order") {
			w.ack(id)
			acked[id] = true
			maps.Copy(positions, w.takeMoved())
			want := map[string]string{}
			for id := uint64(0); acked[id]; id++ {
				want[fmt.Sprint(id%3)] = fmt.Sprint(id)
			}
			if !maps.Equal(positions, want) {
				t.Fatalf("got %v, want %v", positions, want)
			}
		}
	})
}

type group map[string]string

func (g group) Publish(_ context.Context, positions map[string]string) error {
	maps.Copy(g, positions)
	return nil
}

func TestOnlyCommittedPositionsArePublished(t *testing.T) {
	told := group{}
	p := publication{Publisher: told}
	p.await(1, map[string]string{"a": "1"})
	p.await(2, map[string]string{"a": "2", "b": "2"})
	for committed, want := range []group{{}, {"a": "1"}, {"a": "2", "b": "2"}} {
		p.release(uint64(committed))
		if p.flush(t.Context()); !maps.Equal(told, want) {
			t.Errorf("after transaction %d: %v", committed, told)
		}
	}
}
