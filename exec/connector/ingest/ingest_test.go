package ingest

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/gale/gale/exec/control"
)

func TestARequestThatGetsNoTurnIsRefusedWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spout{wake: func() {}}
		_, err := s.serve(t.Context(), []byte("{}"))
		if control.RefusalOf(err).Kind != control.Busy || s.take() != nil || s.held != 0 {
			t.Errorf("got %v, with %d bytes held", err, s.held)
		}
	})
}

func TestARequestThatHasBeenEmittedIsNeverToldToSlowDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(spout)
		s.wake = func() { s.take() }
		ctx, cancel := context.WithTimeout(t.Context(), 10*patience)
		defer cancel()
		if _, err := s.serve(ctx, []byte("{}")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestDeactivatingHandsBackWhatWaits(t *testing.T) {
	s := new(spout)
	s.wake = func() { _ = s.Deactivate() }
	if _, err := s.serve(t.Context(), []byte("{}")); control.RefusalOf(err).Kind != control.Gone || s.held != 0 {
		t.Errorf("got %v, with %d bytes held", err, s.held)
	}
}
