package dataflow

import (
	"reflect"
	"testing"

	"github.com/gale/gale/exec/tuple"
)

func sampleBatch() *Batch {
	tag, route := Tag{Source: tuple.NewSource(3, 1<<60), Sequence: 1 << 40}, Route{From: 3, To: 7, Input: 1}
	return &Batch{Seed: 99, Bytes: 8, Rows: &Encoded{Items: []string{"a", "bc", "", "d"}}, Runs: []Run{
		{Tag: tag, Route: route, Count: 2},
		{Tag: Tag{Source: tag.Source | 5, Sequence: 2}, Route: route},
		{Tag: tag, Route: route, Count: 1},
		{Route: Route{From: 3, To: 8}, Count: 1},
	}}
}

func TestABatchCrossesTheWire(t *testing.T) {
	sent, got := sampleBatch(), &Batch{Rows: &Encoded{}}
	frame := string(sent.appendFrame(nil))
	if err := got.parse(frame); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	for end := range len(frame) {
		if got.parse(frame[:end]) == nil {
			t.Errorf("the first %d bytes passed for a batch", end)
		}
	}
}

func TestATreeCostsTwoBytesOnTheWire(t *testing.T) {
	b := Batch{Rows: &Encoded{}}
	for sequence := range uint64(1000) {
		b.Runs = append(b.Runs, Run{Tag: Tag{Source: tuple.NewSource(1, 0), Sequence: 1<<50 + sequence}, Route: Route{From: 1, To: 2}, Count: 10})
	}
	if size := len(b.appendFrame(nil)); size > 2*1000+40 {
		t.Errorf("%d bytes", size)
	}
}

func FuzzAFrameThatParsesHoldsItsTuples(f *testing.F) {
	f.Add(string(sampleBatch().appendFrame(nil)))
	f.Fuzz(func(t *testing.T, frame string) {
		first, second := Batch{Rows: &Encoded{}}, Batch{Rows: &Encoded{}}
		if first.parse(frame) != nil {
			return
		}
		if err := second.parse(string(first.appendFrame(nil))); err != nil || !reflect.DeepEqual(first.Runs, second.Runs) || !reflect.DeepEqual(first.Rows, second.Rows) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
