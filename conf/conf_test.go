package conf

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func TestSettingsTakeNumbersAsTheyAreTypedAndNameWhatIsWrong(t *testing.T) {
	s, err := Config{KeyWorkers: 3.0, KeyTimeout: " 0.5", KeyDebug: "TRUE", KeyGuarantee: "AT_MOST_ONCE"}.Settings()
	if want := (Settings{Workers: 3, Timeout: time.Second / 2, TimeoutsOn: true, Debug: true, MaxAttempts: 5, Asked: AtMostOnce, StateCache: 128 << 20,
		MaxLaps: 10_000, CycleMemory: 256 << 20, SyncPoll: 10 * time.Second}); err != nil || s != want {
		t.Errorf("got %+v, %v", s, err)
	}
	for key, value := range map[string]any{KeyWorkers: 0, KeyTimeout: "NaN", KeyMaxAttempts: 1.5, KeyGuarantee: "twice", KeyDebug: "maybe"} {
		if _, err := (Config{key: value}).Settings(); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%s is %q", key, fmt.Sprint(value))) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestTasksAreNumberedByComponentAndSharedEvenly(t *testing.T) {
	topology := Topology{Components: []Component{{ID: "b", Parallelism: 2, Tasks: 5}, {ID: "a", Parallelism: 1}}}
	if got := fmt.Sprint(topology.Executors()); got != "[{a 1 1 0} {b 2 3 0} {b 5 2 0}]" {
		t.Error(got)
	}
}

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

// A ledger takes each state's key from the first input, and does so inside Raft's log.
func TestStateNeedsAnInput(t *testing.T) {
	records := Component{ID: "records", Kind: Spout, Parallelism: 1, Syncs: true, Streams: []Stream{{Name: DefaultStream}}}
	for _, kind := range []Kind{Spout, Bolt} {
		keeper := Component{ID: "keeper", Kind: kind, Parallelism: 1, States: []State{{Name: "n", Kind: ValueState}},
			Subscriptions: []Input{{From: "records", Stream: DefaultStream, Grouping: All}}}
		if err := (&Topology{Name: "t", Components: []Component{records, keeper}}).Validate(); !strings.Contains(fmt.Sprint(err), "needs an input") {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
