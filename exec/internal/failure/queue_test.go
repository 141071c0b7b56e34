package failure

import (
	"errors"
	"slices"
	"testing"
	"time"
)

// bolt drives a queue as a task does, with inputs that are numbers.
type bolt struct {
	Queue[int]
	fails            func(n int) bool
	key              func(n int) string
	now              time.Duration
	passed, setAside []int
}

var errBad = errors.New("bad")

func (b *bolt) take(inputs ...int) {
	for _, n := range inputs {
		switch key := b.key(n); {
		case b.Holds(key):
			b.Add(0, n, key, 1)
		case b.fails(n):
			b.Failed(b.Add(0, n, key, 1), errBad, b.now)
		default:
			if b.passed = append(b.passed, n); !b.Empty() {
				b.Passed(b.Output(0))
			}
		}
		b.run(0, false)
	}
}

func (b *bolt) run(length time.Duration, ended bool) {
	for end := b.now + length; ; {
		switch e, action, until := b.Next(b.now, ended); {
		case action == Wait && until > end:
			return
		case action == Wait:
			b.now = until
		case action == SetAside:
			b.setAside = append(b.setAside, e.Value)
			b.Finished(e)
		case action == Release:
		case b.fails(e.Value):
			b.Failed(e, errBad, b.now)
		default:
			if action == Try {
				b.passed = append(b.passed, e.Value)
			}
			b.Passed(e)
		}
	}
}

func (b *bolt) expect(t *testing.T, passed, setAside []int) {
	t.Helper()
	if !slices.Equal(b.passed, passed) || !slices.Equal(b.setAside, setAside) {
		t.Errorf("%v passed and %v were set aside, want %v and %v", b.passed, b.setAside, passed, setAside)
	}
}

func eachKeying(t *testing.T, test func(*testing.T, *bolt)) {
	for name, key := range map[string]string{"no keys": "", "one key": "k"} {
		t.Run(name, func(t *testing.T) {
			test(t, &bolt{Queue: Queue[int]{MaxAttempts: 5}, key: func(int) string { return key }, fails: func(n int) bool { return n < 0 }})
		})
	}
}

func TestOneThatPassesShowsThoseBeforeItToBeBadWithNoWait(t *testing.T) {
	eachKeying(t, func(t *testing.T, b *bolt) {
		b.take(1, -2, -3, -4, -5, 6)
		b.expect(t, []int{1, 6}, []int{-2, -3, -4, -5})
	})
}

func TestALoneFailureIsSetAsideWithNothingAfterIt(t *testing.T) {
	eachKeying(t, func(t *testing.T, b *bolt) {
		b.take(-1)
		b.run(time.Minute, false)
		b.expect(t, nil, []int{-1})
	})
}

func TestAnOutageSetsNothingAsideAndKeepsTheOrder(t *testing.T) {
	eachKeying(t, func(t *testing.T, b *bolt) {
		b.fails = func(int) bool { return b.now < time.Hour }
		b.take(1, 2, 3, 4)
		if b.run(time.Hour/2, false); !b.Outage() {
			t.Error("it is no outage")
		}
		b.run(time.Hour, false)
		if b.key(0) == "" {
			slices.Sort(b.passed) // with no key only their output is kept in order
		}
		b.expect(t, []int{1, 2, 3, 4}, nil)
	})
}

func TestTheEndOfInputEndsAnOutage(t *testing.T) {
	eachKeying(t, func(t *testing.T, b *bolt) {
		b.take(-1, -2, -3)
		b.run(0, true)
		b.expect(t, nil, []int{-1, -2, -3})
	})
}
