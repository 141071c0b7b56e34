package tuning

import (
	"math"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheHeapGrowsByWhatACollectionCosts(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		heap
		want int
	}{
		"small and quiet":     {heap{live: 2 * mib, scanned: mib}, 100},
		"small, much garbage": {heap{live: 8 * mib, scanned: mib, garbage: 1000 * mib}, 400},
		"large, of pointers":  {heap{live: 500 * mib, scanned: 520 * mib}, 100},
		"busy, with room":     {heap{live: 200 * mib, scanned: 200 * mib, garbage: 1000 * mib, share: 8 << 30}, 300},
		"busy, with little":   {heap{live: 200 * mib, scanned: 200 * mib, garbage: 1000 * mib, share: 1 << 30}, 100},
		"large, of buffers":   {heap{live: 160 * mib, scanned: 4 * mib, garbage: 1000 * mib}, 20},
	} {
		if got := c.percent(); got != c.want {
			t.Errorf("%s: %d%%, want %d%%", name, got, c.want)
		}
	}
}

func TestOneProcessorIsTriedEverMoreSeldomWhileItIsNotEnough(t *testing.T) {
	var p processors
	periodsUntilOne := func(l load) (periods int) {
		for ; !p.one && periods < 1000; periods++ {
			p.follow(l)
		}
		return periods
	}
	if periodsUntilOne(load{cores: 1.5}) < 1000 || periodsUntilOne(load{cores: 0.2, delayed: 0.5}) < 1000 {
		t.Fatal("a busy process got one processor")
	}
	for _, want := range []int{5, 10, 20, 40, 80, 160, 320, 320} {
		if got := periodsUntilOne(load{cores: 0.9}); got != want {
			t.Fatalf("one was tried after %d periods, want %d", got, want)
		}
		if p.follow(load{cores: 0.9}); p.one {
			t.Fatal("it kept one that was nearly full")
		}
	}
	for range 1000 {
		p.follow(load{cores: 0.1})
	}
	if p.follow(load{cores: 0.1, delayed: 0.2}); p.one || periodsUntilOne(load{}) != 10 {
		t.Fatalf("after a long calm and one setback it is %+v", p)
	}
}

func TestGosLimitLeavesRoomForWhatIsOutsideItsHeap(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	synctest.Test(t, func(t *testing.T) {
		const unit = 1 << 30
		var outside atomic.Int64
		go KeepWithin(t.Context(), 100*unit, outside.Load)
		expect := func(want int64) {
			time.Sleep(2 * time.Second)
			synctest.Wait()
			if got := debug.SetMemoryLimit(-1); got != want*unit {
				t.Errorf("the limit is %d units, want %d", got/unit, want)
			}
		}
		expect(90)
		outside.Store(50 * unit)
		expect(40)
		debug.SetMemoryLimit(7 * unit)
		expect(7)
	})
}
