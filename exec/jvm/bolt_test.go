package jvm

import (
	"testing"
	"time"
)

func TestABoltThatWasHeldUpIsNotTakenForHung(t *testing.T) {
	const sent = 100
	for name, c := range map[string]struct {
		// Process has been given that many inputs, and the bolt has passed that many.
		given, passed uint64
		// looked means that the bolt's output was looked at between its last answer and the wait.
		looked, hung bool
	}{
		"within a batch":            {given: 40, passed: 40},
		"within a batch, and again": {given: 40, passed: 40, looked: true},
		"before the batch's sync":   {given: sent, passed: sent},
		"in an input's execute":     {given: 41, passed: 40, looked: true, hung: true},
		"in a tick":                 {given: sent, passed: sent, looked: true, hung: true},
	} {
		b := newBolt(nil, nil)
		b.link, b.process, b.settings.TimeoutsOn = &link{}, &process{}, true
		b.window.Added, b.following, b.unread = sent, true, appendNumbers(nil, passMessage, c.passed)
		b.window.Wrote(sent, time.Now())
		for b.at < c.passed {
			b.at++
			b.loose = b.at
			b.follow(nil)
		}
		b.at = c.given
		if c.looked {
			b.receive(nil)
		}
		b.heard, b.watched = time.Now().Add(-2*leastPatience), time.Time{}
		if b.receive(nil); (b.over != nil) != c.hung {
			t.Errorf("after a long wait %s, its fate is %v", name, b.over)
		}
	}
}
