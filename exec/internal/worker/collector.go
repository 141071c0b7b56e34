package worker

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A worker has little live memory, and much garbage from links and parsers. By default Go would collect it many times a second,
// so the heap may grow by what a quarter of a second allocates, up to mostHeadroom.
const (
	usualGCPercent = 100
	mostHeadroom   = 32 << 20
)

func gcPercent(live, allocatedInSecond uint64) int {
	const leastHeap = 4 << 20 // which Go scales by the percentage too
	return max(int(min(allocatedInSecond/4, mostHeadroom)*100/max(live, leastHeap)), usualGCPercent)
}

// paceCollector gives way to GOGC, and to a program that sets its own.
func paceCollector(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	for set, allocated := usualGCPercent, uint64(0); ; {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
		if metrics.Read(samples); samples[0].Value.Uint64() != uint64(set) {
			return
		}
		if wanted := gcPercent(samples[1].Value.Uint64(), samples[2].Value.Uint64()-allocated); wanted != set {
			set = wanted
			debug.SetGCPercent(set)
		}
		allocated = samples[2].Value.Uint64()
	}
}
