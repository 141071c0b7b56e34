package failure

import (
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

func TestOnlyFailuresOfItsOwnBringATupleToItsLastAttempt(t *testing.T) {
	var r Record
	for i, step := range []struct {
		blame Blame
		delay time.Duration
		mark  tuple.Mark
	}{
		{OnNobody, 0, 0},
		{OnTuple, 0, Retried},
		{OnTuple, 250 * time.Millisecond, Retried | Last},
		{OnOutage, 5 * time.Second, Retried},
		{OnGroup, 0, Retried | Alone},
		{OnNobody, 0, Retried | Alone},
		{OnTuple, 250 * time.Millisecond, Retried | Alone | Last},
	} {
		if delay := r.Note(Cause{Blame: step.blame}, time.Minute, false); delay > step.delay || delay < step.delay/2 || r.Mark(3) != step.mark {
			t.Errorf("step %d: a delay of %s and the mark %b", i+1, delay, r.Mark(3))
		}
	}
}

func TestACulpritIsCondemnedByItsContentAndThenByItsBolt(t *testing.T) {
	var r Record
	hung := func(input string) {
		r.Note(Cause{Blame: OnTuple, Component: "b", Culprit: Culprit("b", input)}, 0, false)
	}
	if hung("x"); !Condemned(r.Mark(5), "b", "x") || Condemned(r.Mark(5), "b", "y") || Condemned(r.Mark(5), "a", "x") {
		t.Error("after one hang, more or less than that input is condemned")
	}
	if hung("y"); !Condemned(r.Mark(5), "b", "z") || Condemned(r.Mark(5), "a", "z") {
		t.Error("after another, more or less than that bolt's inputs are")
	}
}

func TestAnOutageEndsWithTheInput(t *testing.T) {
	var j Judge
	records := make([]Record, 10)
	fail := func(ended bool) (setAside int) {
		for i := range records {
			verdict := j.Judge([][]tuple.Root{{{Source: 1<<48 | uint64(records[i].Mark(5)), Sequence: uint64(i)}}}, 1, time.Duration(records[i].Failures)*time.Second)
			setAside += verdict.SetAside + 1
			records[i].Note(Cause{Blame: verdict.Blame}, time.Minute, ended)
		}
		return setAside
	}
	for round := range 24 {
		if setAside := fail(round >= 20); setAside > 0 {
			t.Fatalf("%d were set aside in round %d", setAside, round)
		}
	}
	if setAside := fail(true); setAside != len(records) {
		t.Errorf("%d of %d were set aside at their fifth attempt since input ended", setAside, len(records))
	}
}

func TestATaskThatHasNeverPassedATupleIsGivenTimeToStart(t *testing.T) {
	var j Judge
	for i := range uint64(ManyTuples) {
		j.Judge([][]tuple.Root{{{Source: 1 << 48, Sequence: i}}}, 0, 0)
	}
	last := [][]tuple.Root{{{Source: 1<<48 | uint64(Retried|Last|Ended)}}}
	if early, late := j.Judge(last, 0, startingTime-1), j.Judge(last, 0, startingTime); early != (Verdict{OnOutage, -1}) || late != (Verdict{OnTuple, 0}) {
		t.Errorf("the verdicts are %v and then %v", early, late)
	}
}

func TestATupleStaysOvertakenThroughOneFailureInCompany(t *testing.T) {
	var r Record
	for i, step := range []struct {
		blame     Blame
		overtaken bool
	}{{OnTuple, false}, {OnOvertaken, true}, {OnTuple, true}, {OnGroup, true}, {OnGroup, false}, {OnOvertaken, true}, {OnOutage, false}} {
		if r.Note(Cause{Blame: step.blame}, time.Minute, true); r.Overtaken != step.overtaken {
			t.Errorf("step %d: overtaken is %v", i+1, r.Overtaken)
		}
	}
}
