package tuning

import (
	"context"
	"math"
	"runtime/debug"
	"time"
)

// KeepWithin has the collector work harder as the process nears a limit in bytes, until the context ends.
// Outside returns what the process holds outside Go's heap. It gives way to GOMEMLIMIT, and to a program that sets its own.
func KeepWithin(ctx context.Context, limit int64, outside func() int64) {
	for set := int64(math.MaxInt64); limit > 0 && debug.SetMemoryLimit(-1) == set; {
		// A tenth is left for what Go does not count.
		set = max(limit/10*9-outside(), limit/4)
		debug.SetMemoryLimit(set)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}
