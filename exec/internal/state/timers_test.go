package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// readerOf answers from one transaction's changes.
func readerOf(changes Changes, reads *int) func([]control.Query) []control.Answer {
	var shards [conf.Shards][][2]string
	for _, part := range changes.Parts {
		for shard, entries := range part {
			for key, value := range entries.All() {
				shards[shard] = append(shards[shard], [2]string{string(key), string(value)})
			}
		}
	}
	byKey := func(a, b [2]string) int { return strings.Compare(a[0], b[0]) }
	for _, shard := range shards {
		slices.SortFunc(shard, byKey)
	}
	return func(queries []control.Query) (answers []control.Answer) {
		*reads++
		for _, q := range queries {
			var a control.Answer
			for from, to := range q.Spans.All() {
				first, _ := slices.BinarySearchFunc(shards[q.Shard], [2]string{string(from)}, byKey)
				for _, e := range shards[q.Shard][first:] {
					if a.Cut || e[0] != string(from) && e[0] >= string(to) {
						break
					}
					a.Entries = a.Entries.With([]byte(e[0]), []byte(e[1]))
					a.Cut = q.Limit > 0 && len(a.Entries) >= q.Limit
				}
			}
			answers = append(answers, a)
		}
		return answers
	}
}

func TestTimersReadTheirKeysInBatchesHoweverTheirPagesFall(t *testing.T) {
	const keys = 20_000
	codec, _ := tuple.NewCodec[int]()
	reads := 0
	open := func(stored Changes) (*Scope, *Timers, *Values[int]) {
		s := &Scope{Step: new(uint64), Read: readerOf(stored, &reads), EndGroup: tuple.KeyGroups, Budget: 4 << 20, Number: 1}
		return s, OpenTimers(s, conf.Slot{ID: 1}), OpenValues(s, conf.Slot{ID: 2, State: conf.State{Kind: conf.ValueState}}, Coding[int]{Codec: codec})
	}
	var stored Changes
	s, timers, values := open(stored)
	for i := range keys {
		*values.Edit(fmt.Sprint(i)) = 1
		timers.Set(fmt.Sprint(i), 7)
	}
	if err := s.Seal(&stored); err != nil {
		t.Fatal(err)
	}
	s, timers, values = open(stored)
	sum, cold := 0, s.Cold()
	for timer, due := timers.Peek(7); due; timer, due = timers.Peek(7) {
		timers.Pop()
		timers.FetchFor(timer, 7)
		value, _ := values.Get(timer.Key)
		sum += value
	}
	if !cold || sum != keys || reads > keys/20 {
		t.Errorf("%d timers found their state, with %d reads; cold: %t", sum, reads, cold)
	}
}

func TestAKeyThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	codec, _ := tuple.NewCodec[int]()
	s := &Scope{Step: new(uint64), EndGroup: tuple.KeyGroups, Number: 1, Read: func([]control.Query) []control.Answer { return []control.Answer{{Cut: true}} }}
	values := OpenValues(s, conf.Slot{ID: 1, State: conf.State{Kind: conf.ValueState}}, Coding[int]{Codec: codec})
	s.Read = func([]control.Query) []control.Answer { return nil }
	defer func() {
		if ended := recover(); ended != any(ErrUnread) {
			t.Errorf("the call ended with %v", ended)
		}
	}()
	values.Get("stored")
}
