package supervisor

import (
	"testing"
	"time"
)

var epoch = time.Unix(1000, 0)

func expect(t *testing.T, l *life, wanted bool, after time.Duration, want action) {
	t.Helper()
	l.wanted = wanted
	if got := l.next(epoch.Add(after)); got != want {
		t.Fatalf("after %s: action %d, want %d; %+v", after, got, want, *l)
	}
}

func TestACrashLoopBacksOffAndASteadyRunEndsIt(t *testing.T) {
	l := new(life)
	expect(t, l, true, 0, launch)
	l.failed(epoch)
	expect(t, l, true, 0, launch)
	for _, backoff := range []time.Duration{firstBackoff, 2 * firstBackoff, 4 * firstBackoff} {
		l.failed(epoch)
		expect(t, l, true, backoff-1, leave)
		expect(t, l, true, backoff, launch)
	}
	for range 100 {
		l.failed(epoch)
	}
	expect(t, l, true, maxBackoff-1, leave)
	expect(t, l, true, maxBackoff, launch)

	l.began(epoch.Add(maxBackoff))
	steady := maxBackoff + steadyAfter
	l.reported, l.heard = true, epoch.Add(steady)
	expect(t, l, true, steady, leave)
	l.failed(epoch.Add(steady))
	expect(t, l, true, steady, launch)
}

func TestSilentWorkersAreKilled(t *testing.T) {
	l := new(life)
	l.began(epoch)
	expect(t, l, true, firstReportLimit-1, leave)
	expect(t, l, true, firstReportLimit, killFrozen)
	l.reported = true
	expect(t, l, true, silenceLimit-1, leave)
	expect(t, l, true, silenceLimit, killFrozen)
}

func TestUnwantedWorkersGetTimeToStop(t *testing.T) {
	l := &life{launching: true}
	expect(t, l, false, 0, leave)
	l.began(epoch)
	expect(t, l, false, stopLimit-1, leave)
	expect(t, l, false, stopLimit, killStubborn)
	l.failed(epoch)
	expect(t, l, false, stopLimit, forget)
}

func TestAHungWorkerIsCutShortButItsLastPositionsAreNot(t *testing.T) {
	l := &life{hasty: true, saving: 1}
	l.began(epoch)
	expect(t, l, false, 0, leave)
	expect(t, l, false, hastyStopLimit, killStubborn)
	l.failed(epoch)
	expect(t, l, false, hastyStopLimit, leave)
	l.saving = 0
	expect(t, l, false, hastyStopLimit, forget)
}
