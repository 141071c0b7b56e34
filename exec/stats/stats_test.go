package stats

import (
	"math"
	"testing"
	"time"
)

func TestQuietNeedsTwoIdleRoundsWithNothingBetween(t *testing.T) {
	before := Report{Worker: 1, Sequence: 1, Idle: true, Activity: 5}
	for name, change := range map[string]func(*Report){
		"":           func(*Report) {},
		"same round": func(r *Report) { r.Sequence = 1 },
		"busy":       func(r *Report) { r.Idle = false },
		"moved":      func(r *Report) { r.Activity++ },
		"restarted":  func(r *Report) { r.Endpoint.Boot++ },
	} {
		after := before
		after.Sequence++
		if change(&after); Quiet([]Report{before}, []Report{after}) != (name == "") {
			t.Errorf("wrong for %q", name)
		}
	}
}

func TestAQuantileIsWithinSevenPercent(t *testing.T) {
	for d := time.Duration(1); d < 2*time.Hour; d += d/37 + 1 {
		l := Latencies{LatencyBucket(0): 98}
		l.Add(Latencies{LatencyBucket(d): 2})
		if got := l.Quantile(0.99); math.Abs(float64(got-d)) > 0.07*float64(d) || l.Quantile(0.5) != 0 {
			t.Fatalf("%s became %s", d, got)
		}
	}
}

func TestQuantilesAreWithinSevenPercent(t *testing.T) {
	for _, scale := range []float64{1e-6, 1, 1e9} {
		h := Histogram{}
		for n := 1.0; n <= 1000; n++ {
			h[Bucket(n*scale)]++
		}
		for i, got := range h.Quantiles(0.5, 0.99, 1) {
			if want := scale * []float64{500, 990, 1000}[i]; math.Abs(got/want-1) > 0.07 {
				t.Errorf("got %v, want about %v", got, want)
			}
		}
	}
}
