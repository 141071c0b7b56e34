//go:build linux

package main

import (
	"errors"
	"os"
	"testing"
)

func TestOutputThatChangesOnceReadIsFound(t *testing.T) {
	const one, two = "{\"n\":1}\n", "{\"n\":2}\n"
	for later, sound := range map[string]bool{one + two: true, one + two + one: true, one: false, one + one: false, one + two + "{": false} {
		out := newTail(t.TempDir(), "out")
		for _, text := range []string{one + two, later} {
			if err := errors.Join(os.WriteFile(out.path, []byte(text), 0o600), out.read()); err != nil {
				t.Fatal(err)
			}
		}
		if err := out.checkUnchanged(); (err == nil) != sound {
			t.Errorf("with %q at the end: %v", later, err)
		}
	}
}
