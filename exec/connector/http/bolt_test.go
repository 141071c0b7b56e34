package http

import (
	"testing"
	"time"
)

func TestRetryAfterIsHonouredWithinALimit(t *testing.T) {
	now := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "7": 7 * time.Second, "86400": longestWait, "Sun, 01 Mar 2026 10:00:30 GMT": 30 * time.Second,
	} {
		if got := retryAt(header, now).Sub(now); got != want {
			t.Errorf("%q waits %s, want %s", header, got, want)
		}
	}
}
