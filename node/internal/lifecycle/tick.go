package lifecycle

import (
	"context"
	"time"
)

// tick waits out the pause before a round of one of the leader's loops. It reports false if ctx ends first.
func tick(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
