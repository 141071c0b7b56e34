package blackbox

import (
	"path/filepath"
	"testing"
)

func TestOnlyWhatWasUnderWayAtRepeatedCrashesIsStruck(t *testing.T) {
	path := filepath.Join(t.TempDir(), "boxes", "run.1")
	start := func(watching bool, strikes int) *Box {
		t.Helper()
		b, err := Open(path, 3)
		if err != nil || b.Watching() != watching || b.Strikes(7) != strikes || b.Strikes(8) != 0 {
			t.Fatalf("watching is %v, with the strikes %v: %v", b.Watching(), b.strikes, err)
		}
		return b
	}
	for range BlindCrashes {
		start(false, 0)
	}
	for strikes := range 3 {
		b := start(true, strikes)
		b.Note(1, b.Note(1, 8))
		b.Note(2, 7)
	}
	start(true, 3).Forget()
	if err := start(false, 0).Close(); err != nil {
		t.Fatal(err)
	}
	start(false, 0)
	start(false, 0)
}
