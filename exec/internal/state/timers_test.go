package state

import (
	"fmt"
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
