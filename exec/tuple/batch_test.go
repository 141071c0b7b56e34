package tuple

import (
	"reflect"
	"testing"
)

func sampleBatch() Batch {
	root, route := Root{Source: NewSource(3, 1<<60), Sequence: 1 << 40}, Route{From: 3, To: 7, Input: 1}
	return Batch{Seed: 99, Count: 4, Data: "\x01a\x02bc\x00\x01d", Runs: []Run{
		{Root: root, Route: route, Count: 2},
		{Root: Root{Source: root.Source | 5, Sequence: 2}, Route: route},
		{Root: root, Route: route, Count: 1},
		{Route: Route{From: 3, To: 8}, Count: 1},
	}}
}

func TestABatchCrossesTheWire(t *testing.T) {
	sent := sampleBatch()
	frame := string(sent.AppendHeader(nil)) + sent.Data
	var got Batch
	if err := got.Parse(frame); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	for end := range len(frame) {
		if got.Parse(frame[:end]) == nil {
			t.Errorf("the first %d bytes passed for a batch", end)
		}
	}
	if root := got.Runs[1].Root; root.Mark() != 5 || root.Unmarked() != sent.Runs[0].Source || SourceTask(root.Source) != 3 {
		t.Errorf("the marked root is %x", root)
	}
}

func TestATreeCostsTwoBytesOnTheWire(t *testing.T) {
	var b Batch
	for sequence := range uint64(1000) {
		b.Runs = append(b.Runs, Run{Root: Root{NewSource(1, 0), 1<<50 + sequence}, Route: Route{From: 1, To: 2}, Count: 10})
	}
	if size := len(b.AppendHeader(nil)); size > 2*1000+40 {
		t.Errorf("%d bytes", size)
	}
}

func FuzzAFrameThatParsesHoldsItsTuples(f *testing.F) {
	sample := sampleBatch()
	f.Add(string(sample.AppendHeader(nil)) + sample.Data)
	f.Fuzz(func(t *testing.T, frame string) {
		var first, second Batch
		if first.Parse(frame) != nil {
			return
		}
		if err := second.Parse(string(first.AppendHeader(nil)) + first.Data); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
