package members

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestRejoinTargets(t *testing.T) {
	now := time.Now()
	self, well := member{address: "a:1"}, member{address: "b:1"}
	flickering, lost := member{address: "c:1", silentSince: now}, member{address: "c:1", silentSince: now.Add(-rejoinInterval)}
	seeds := []string{"a:1", "b:1", "seed:1"}
	for name, c := range map[string]struct {
		members map[string]member
		want    []string
	}{
		"alone":       {map[string]member{"a": self, "c": flickering}, []string{"b:1", "c/c:1", "seed:1"}},
		"just silent": {map[string]member{"a": self, "b": well, "c": flickering}, nil},
		"lost":        {map[string]member{"a": self, "b": well, "c": lost}, []string{"c/c:1", "seed:1"}},
	} {
		if got := slices.Sorted(slices.Values(rejoinTargets(c.members, seeds, now))); !slices.Equal(got, c.want) {
			t.Errorf("%s: it seeks %v, want %v", name, got, c.want)
		}
	}
	many := map[string]member{}
	for i := range 100 {
		many[fmt.Sprint(i)], seeds = lost, append(seeds, fmt.Sprint("seed:", i))
	}
	if got := rejoinTargets(many, seeds, now); len(got) != 2*maxRejoins {
		t.Errorf("it seeks %d at once", len(got))
	}
}

func TestADamagedFileOfPeersIsNoReasonToStop(t *testing.T) {
	l := &List{Options: Options{File: filepath.Join(t.TempDir(), "peers.json"), Logger: slog.New(slog.DiscardHandler)}}
	if err := os.WriteFile(l.File, []byte(`{"a": "192.0`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := l.load(); err != nil || len(l.members) > 0 {
		t.Errorf("got %v, %v", l.members, err)
	}
}
