package keyed

import (
	"testing"

	"github.com/gale/gale/conf"
)

func TestAStateThatIsAddedLeavesTheFormOfStoredKeys(t *testing.T) {
	slots := []conf.Slot{{Component: "old"}, {Component: "old", MatchesKeys: true}, {Component: "new", MatchesKeys: true}}
	for component, want := range map[string]bool{"old": false, "new": true, "stateless": false} {
		if got := Matches(slots, component); got != want {
			t.Errorf("the keys of %q match: %v", component, got)
		}
	}
}
