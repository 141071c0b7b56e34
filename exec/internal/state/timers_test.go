package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

func TestTimersReadTheirKeysInBatchesHoweverTheirPagesFall(t *testing.T) {
	const keys = 20_000
	var s hosted
	open := func() (*Timers, *Values[int]) {
		s.rollBack(3 << 20)
		return OpenTimers(&s.Scope, conf.Slot{ID: 1}), OpenValues(&s.Scope, conf.Slot{ID: 2, State: conf.State{Kind: conf.ValueState}}, codingFor[int]())
	}
	timers, values := open()
	for i := range keys {
		*values.Edit(fmt.Sprint(i)) = 1
		timers.Set(fmt.Sprint(i), 7)
	}
	s.settle()
	timers, values = open()
	sum, cold := 0, s.Cold()
	for timer, due := timers.Peek(7); due; timer, due = timers.Peek(7) {
		timers.Pop()
		timers.FetchFor(timer, 7)
		value, _ := values.Get(timer.Key)
		sum += value
	}
	if !cold || sum != keys || s.reads > keys/20 {
		t.Errorf("%d timers found their state, with %d reads; cold: %t", sum, s.reads, cold)
	}
}

func TestTimersFireInOrderInAnyMemory(t *testing.T) {
	for seed := range uint64(12) {
		r, budget := rand.New(rand.NewPCG(seed, 0)), []int{1, 4 << 10, 32 << 10, 1 << 30}[seed%4]
		var s hosted
		s.rollBack(budget)
		timers := OpenTimers(&s.Scope, conf.Slot{ID: 1})
		// The model says whether each has been set only while Ending.
		model, history := map[Timer]bool{}, []map[Timer]bool{{}}
		for now := range int64(300) {
			for range r.IntN(60) {
				key := keyOf(0) + strings.Repeat("k", r.IntN(8))
				timer := Timer{now + r.Int64N(100), tuple.GroupOf(key), key}
				afterEnd, exists := model[timer]
				timers.Ending = r.IntN(2) == 0
				if model[timer] = timers.Ending && (afterEnd || !exists); r.IntN(4) > 0 {
					timers.Set(key, timer.At)
				} else {
					timers.Cancel(key, timer.At)
					delete(model, timer)
				}
			}
			for _, want := range slices.SortedFunc(maps.Keys(model), Timer.compare) {
				if got, due := timers.Peek(now); due != (want.At <= now) || due && got != want {
					t.Fatalf("seed %d, at %d: got %v, %t; want %v", seed, now, got, due, want)
				} else if !due {
					break
				}
				if afterEnd := timers.Pop(); afterEnd != model[want] {
					t.Fatalf("seed %d: whether %v was set after the end is %t", seed, want, afterEnd)
				}
				delete(model, want)
			}
			switch event := r.IntN(30); {
			case event < 10:
				s.end()
				history = append(history, maps.Clone(model))
			case event < 29 && len(s.open) > 0:
				s.commit()
				history = history[1:]
			case event == 29:
				s.rollBack(budget)
				timers, model, history = OpenTimers(&s.Scope, conf.Slot{ID: 1}), maps.Clone(history[0]), history[:1]
			}
		}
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
