package tuning

import (
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// Go lets the heap double between collections. That is too little for a small heap with much garbage, which would be collected many times
// a second, and too much for a large one of buffers, which cost a collection nothing since they have no pointers.
const (
	usualPercent = 100
	// leastHeap is what Go scales by the percentage, if the heap is smaller.
	leastHeap = 4 << 20
	// mostForGarbage is the growth beyond which only the work of scanning is a reason for more.
	mostForGarbage = 32 << 20
)

// heap is in bytes. Scanned is the part of live that has pointers, and garbage what has been allocated in the last second.
type heap struct{ live, scanned, garbage, share uint64 }

var share atomic.Uint64

// SetShare says how many bytes of its node's memory the process may count on.
func SetShare(bytes int) { share.Store(uint64(bytes)) }

func (h heap) percent() int {
	live := max(h.live, leastHeap)
	growth := max(min(h.scanned, live), min(max(live, h.garbage/4), mostForGarbage))
	// A busy heap of pointers would spend a quarter of its CPU on collections, so it gets more where memory is ample.
	growth = max(growth, min(3*h.scanned, 2*h.garbage, h.share/8))
	return max(int(growth*100/live), 10)
}

// paceCollector returns what is to be called each second. That gives way to GOGC, and to a program that sets its own.
func paceCollector() func() {
	samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	set, allocated := usualPercent, uint64(0)
	return func() {
		if metrics.Read(samples); samples[0].Value.Uint64() != uint64(set) {
			return
		}
		now := heap{live: samples[1].Value.Uint64(), scanned: samples[2].Value.Uint64(), garbage: samples[3].Value.Uint64() - allocated, share: share.Load()}
		if allocated += now.garbage; now.percent() != set {
			set = now.percent()
			debug.SetGCPercent(set)
		}
	}
}
