package lifecycle

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
)

func TestAResendStaysAnnouncedOnEveryLiveNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		alive, cuts := []string{"a", "b"}, map[string]context.CancelFunc{}
		locked := func(do func()) {
			mu.Lock()
			defer mu.Unlock()
			do()
		}
		m := &Manager{
			Alive: func() (nodes []string) { locked(func() { nodes = alive }); return nodes },
			LeaseResend: func(ctx context.Context, node, _ string, _ []rejects.Record) {
				ctx, cut := context.WithCancel(ctx)
				locked(func() { cuts[node] = cut })
				<-ctx.Done()
				locked(func() { delete(cuts, node) })
			},
		}
		expect := func(want ...string) {
			t.Helper()
			time.Sleep(2 * resendPoll)
			synctest.Wait()
			if open := slices.Sorted(maps.Keys(cuts)); !slices.Equal(open, want) {
				t.Errorf("leases are open on %v, want %v", open, want)
			}
		}
		end := m.announceResend(t.Context(), fsm.Run{ID: "r"})
		expect("a", "b")
		locked(cuts["b"])
		expect("a", "b")
		locked(func() { alive = []string{"b", "c"}; cuts["a"]() })
		expect("b", "c")
		end()
		expect()
	})
}
