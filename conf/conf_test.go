package conf

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSettingsTakeNumbersAsTheyAreTypedAndNameWhatIsWrong(t *testing.T) {
	s, err := Config{KeyWorkers: 3.0, KeyTimeout: " 0.5", KeyDebug: "TRUE", KeyGuarantee: "AT_MOST_ONCE"}.Settings()
	if want := (Settings{Workers: 3, Timeout: time.Second / 2, TimeoutsOn: true, Debug: true, MaxAttempts: 5, Asked: AtMostOnce, StateCache: 128 << 20, Archive: 1 << 30, Savepoints: time.Hour, MaxRejected: 128 << 20,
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

// A ledger takes each state's key from the first input, and does so inside Raft's log.
func TestStateNeedsAnInput(t *testing.T) {
	records := Component{ID: "records", Kind: Spout, Parallelism: 1, Syncs: true, Streams: []Stream{{Name: DefaultStream}}}
	for _, kind := range []Kind{Spout, Bolt} {
		counter := Component{ID: "counter", Kind: kind, Parallelism: 1, States: []State{{Name: "n", Kind: ValueState}},
			Subscriptions: []Input{{From: "records", Stream: DefaultStream, Grouping: All}}}
		if err := (&Topology{Name: "t", Components: []Component{records, counter}}).Validate(); !strings.Contains(fmt.Sprint(err), "needs an input") {
			t.Errorf("%s: %v", kind, err)
		}
	}
}

func TestAWorkersMemoryIsAShareOfItsNodeUnlessMoreIsAskedFor(t *testing.T) {
	for _, c := range []struct {
		config     Config
		node, want int
	}{
		{nil, 0, 0}, {nil, 4096, 3072}, {nil, 64, 256}, {Config{KeyWorkerMemory: 100}, 4096, 100},
		{Config{KeyMemory: 128}, 512, 384}, {Config{KeyMemory: 240}, 512, 480}, {Config{KeyMemory: 500}, 512, 512}, {Config{KeyStateCache: 400}, 512, 800},
	} {
		topology := Topology{Config: c.config, Components: []Component{{Parallelism: 2}}}
		if got := topology.WorkerMemory(c.node) >> 20; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
