// Package tuning fits Go's runtime to the load of a node or a worker.
package tuning

import (
	"context"
	"time"
)

const (
	turnsInSecond = 5
	period        = time.Second / turnsInSecond
)

// Run goes on until the context ends.
func Run(ctx context.Context) {
	collector, processors := paceCollector(), fitProcessors()
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for turn := 1; ; turn++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if processors(); turn%turnsInSecond == 0 {
			collector()
		}
	}
}
