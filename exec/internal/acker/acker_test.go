package acker

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/exec/internal/failure"
	"github.com/gale/gale/exec/tuple"
)

func TestTheLedgerAgreesWithAPlainMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, model := NewLedger(), map[uint64]uint64{}
		var next uint64
		var acked, failed []uint64
		some := func(t *rapid.T) uint64 { return rapid.Uint64Range(0, next).Draw(t, "sequence") }
		ack := func(sequence, xor uint64) {
			l.Ack(sequence, xor)
			if was, open := model[sequence]; open {
				if model[sequence] = was ^ xor; was == xor {
					delete(model, sequence)
					acked = append(acked, sequence)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"open": func(t *rapid.T) {
				quick := rapid.Bool().Draw(t, "acked at once")
				for range rapid.IntRange(1, 100).Draw(t, "count") {
					l.Open([]Opening{{ID: next, XOR: 3}}, 0)
					if model[next], next = 3, next+1; quick {
						ack(next-1, 3)
					}
				}
			},
			"ack": func(t *rapid.T) { ack(some(t), rapid.Uint64Range(0, 3).Draw(t, "xor")) },
			"fail": func(t *rapid.T) {
				sequence := some(t)
				if l.Fail(sequence, failure.Cause{}); model[sequence] != 0 {
					delete(model, sequence)
					failed = append(failed, sequence)
				}
			},
		})
		l.FailAll(failure.Cause{})
		got := l.Collect(Outcomes{})
		var gotFailed []uint64
		for _, f := range got.Failed {
			gotFailed = append(gotFailed, f.ID)
		}
		if !slices.Equal(got.Acked, acked) || !slices.Equal(gotFailed, append(failed, slices.Sorted(maps.Keys(model))...)) {
			t.Fatalf("got %v and %v", got.Acked, gotFailed)
		}
	})
}

func TestOneOldTreeKeepsNoMemory(t *testing.T) {
	l := NewLedger()
	for sequence := range uint64(100_000) {
		if l.Open([]Opening{{XOR: 1}}, 0); sequence > 0 {
			l.Ack(sequence, 1)
		}
	}
	if len(l.ring) > 64 || len(l.stragglers) != 1 {
		t.Errorf("%d slots and %d stragglers", len(l.ring), len(l.stragglers))
	}
}

func TestTheSweepSparesWhatIsVouchedFor(t *testing.T) {
	l := NewLedger()
	l.Open([]Opening{{ID: 10, XOR: 1}, {ID: 11, XOR: 1}}, 0)
	for range 5 {
		l.Ack(0, 0)
		l.Sweep(3, failure.Cause{Reason: failure.TimedOut})
	}
	if got := l.Collect(Outcomes{}).Failed; !slices.Equal(got, []Failed{{11, failure.Cause{Reason: failure.TimedOut}}}) {
		t.Errorf("failed %v", got)
	}
}

func FuzzAMessageCrossesTheWire(f *testing.F) {
	var m Message
	m.Ack(tuple.Root{Source: 1, Sequence: 9}, 5)
	m.Ack(tuple.Root{Source: 2, Sequence: 1}, 6)
	for sequence := range uint64(2) {
		m.Fail(tuple.Root{Source: 2, Sequence: sequence}, failure.Cause{Reason: failure.TimedOut, Blame: failure.OnGroup, Culprit: 300, Component: "a", Message: "b"})
	}
	var got Message
	if err := got.Parse(string(m.Append(nil))); err != nil || !reflect.DeepEqual(got, m) {
		f.Errorf("got %+v, %v", got, err)
	}
	f.Add(string(m.Append(nil)))
	f.Fuzz(func(t *testing.T, encoded string) {
		var first, second Message
		if first.Parse(encoded) != nil {
			return
		}
		if err := second.Parse(string(first.Append(nil))); err != nil || len(second.Acks) != len(first.Acks) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
