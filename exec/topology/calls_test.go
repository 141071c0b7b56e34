package topology_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

// service is what an asker calls. It counts the calls for each number, and the most that were in flight.
type service struct {
	options topology.CallOptions[Num]
	answer  func(ctx context.Context, in Num, attempt int) error

	mu             sync.Mutex
	calls          map[int]int
	began          []int
	inFlight, most int
}

func (s *service) call(ctx context.Context, in Num) (int, error) {
	s.mu.Lock()
	s.calls[in.N]++
	attempt := s.calls[in.N]
	s.inFlight++
	s.most, s.began = max(s.most, s.inFlight), append(s.began, in.N)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight--
	}()
	return in.N, s.answer(ctx, in, attempt)
}

func taking(d time.Duration) *service {
	return &service{answer: func(ctx context.Context, _ Num, _ int) error { return pause(ctx, d) }}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type asker struct {
	*service
	pending *topology.Calls[Num, int]
}

func (c *asker) Open(task *topology.Task) error {
	c.pending = topology.NewCalls(task, c.options, c.call)
	return nil
}

func (c *asker) Process(in Num, o *out) error {
	n, err := c.pending.Answer(in)
	if err == nil {
		o.Emit(Num{n})
	}
	return err
}

func (s *service) add(topo *topology.Topology, input topology.Input[Num]) *topology.Component[Num, Num] {
	s.calls = map[int]int{}
	return topology.AddBolt(topo, "caller", 1, func() *asker { return &asker{service: s} }, input)
}

type callsRun struct {
	*tt.Cluster
	source       *tt.Feeder[Num]
	output       *tt.Captured[Num]
	transactions bool
}

// runCalls runs a test under the acker and in transactions.
func runCalls(t *testing.T, newService func() *service, test func(t *testing.T, s *service, r callsRun)) {
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		t.Run(guarantee, func(t *testing.T) {
			topo, s, r := workers(2).Set("topology.guarantee", guarantee), newService(), callsRun{transactions: guarantee == "exactly-once"}
			if r.transactions {
				r.source = tt.AddRewindingFeeder[Num](topo, "source")
			} else {
				r.source = tt.AddFeeder[Num](topo, "source")
			}
			r.output = tt.Capture(topo, "output", 1, s.add(topo, r.source.Shuffle()).Global())
			tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
				r.Cluster = c
				test(t, s, r)
			})
		})
	}
}

// feed returns the simulated time until the bolt has taken them all.
func (r callsRun) feed(nums []Num) time.Duration {
	r.source.Feed(nums...)
	return r.await(len(nums))
}

func (r callsRun) await(n int) time.Duration {
	began := time.Now()
	r.WaitUntil("all are through", func() bool { return r.Counts("caller").Acked >= uint64(n) })
	return time.Since(began)
}

func (r callsRun) wantInOrder(t *testing.T, wanted []Num) {
	t.Helper()
	r.source.End()
	r.WaitEnded()
	if got := r.output.All(); !slices.Equal(got, wanted) {
		t.Errorf("got %d tuples, want %d in order", len(got), len(wanted))
	}
	want(t, "rollbacks", len(r.RollBacks()), 0)
}

func TestCallsOverlapWhateverTheyTake(t *testing.T) {
	for latency, perSecond := range map[time.Duration]int{20 * time.Millisecond: 4000, 500 * time.Millisecond: 200, 3 * time.Second: 20} {
		runCalls(t, func() *service { return taking(latency) }, func(t *testing.T, s *service, r callsRun) {
			const n = 4000
			if took := r.feed(numbers(n)); took > n*time.Second/time.Duration(perSecond) {
				t.Errorf("at %s a call, %d tuples took %s", latency, n, took)
			}
			r.wantInOrder(t, numbers(n))
			want(t, "calls", len(s.began), n)
			want(t, "most in flight", s.most, topology.DefaultCalls)
		})
	}
}

func TestCallsKeepUpWithATrickle(t *testing.T) {
	runCalls(t, func() *service { return taking(20 * time.Millisecond) }, func(t *testing.T, s *service, r callsRun) {
		const n = 3000
		for few := range slices.Chunk(numbers(n), 3) {
			r.source.Feed(few...)
			time.Sleep(time.Millisecond)
		}
		r.Advance(25 * time.Millisecond)
		want(t, "calls made by then", len(s.began), n)
		want(t, "in flight by then", s.inFlight, 0)
		r.wantInOrder(t, numbers(n))
	})
}

func TestEqualInputsEachGetACall(t *testing.T) {
	runCalls(t, func() *service { return taking(20 * time.Millisecond) }, func(t *testing.T, s *service, r callsRun) {
		nums := slices.Repeat(numbers(3), 400)
		if took := r.feed(nums); took > time.Second {
			t.Errorf("it took %s", took)
		}
		r.wantInOrder(t, nums)
		want(t, "calls", len(s.began), len(nums))
	})
}

func TestAFailedCallCostsOnlyItsTuple(t *testing.T) {
	flaky := func() *service {
		return &service{answer: func(ctx context.Context, in Num, attempt int) error {
			switch err := pause(ctx, time.Duration(5+in.N*7%30)*time.Millisecond); {
			case err != nil:
				return err
			case in.N == 100:
				return topology.Reject(errBad)
			case in.N == 200, in.N == 300 && attempt == 1:
				return errBad
			case in.N == 400 && attempt < 4:
				return topology.Unavailable(errBad)
			case in.N == 700:
				panic("at 700")
			case in.N == 900 && attempt == 1:
				time.Sleep(40 * time.Second)
			}
			return nil
		}}
	}
	runCalls(t, flaky, func(t *testing.T, s *service, r callsRun) {
		r.source.Feed(numbers(1000)...)
		r.source.End()
		r.WaitEnded()
		wanted := slices.DeleteFunc(numbers(1000), func(n Num) bool { return n.N == 100 || n.N == 200 || n.N == 700 })
		if r.transactions {
			r.wantInOrder(t, wanted)
		} else if got := sorted(r.output.All()); !slices.Equal(got, wanted) {
			t.Errorf("got %d tuples, want %d", len(got), len(wanted))
		}
		rejected := r.Rejected()
		want(t, "rejected", len(rejected), 3)
		want(t, "the panic is a cause", strings.Contains(fmt.Sprint(rejected), "panic: at 700"), true)
		r.Advance(time.Minute)
		for n := range 400 { // later ones may have been in flight at a panic
			if n != 200 && n != 300 {
				want(t, fmt.Sprint("calls for ", n), s.calls[n], 1)
			}
		}
	})
}

func TestCallsWithAKeyKeepItsOrderThroughAnOutage(t *testing.T) {
	const n, keys = 2000, 50
	var passed [keys][]int
	keyed := func() *service {
		var start sync.Once
		var began time.Time
		passed = [keys][]int{}
		return &service{options: topology.CallOptions[Num]{Limit: 20, Key: func(in Num) string { return fmt.Sprint(in.N % keys) }},
			answer: func(ctx context.Context, in Num, _ int) error {
				start.Do(func() { began = time.Now() })
				err := pause(ctx, time.Duration(1+in.N*7%30)*time.Millisecond)
				if at := time.Since(began); at > time.Second/2 && at < 5*time.Second {
					return topology.Unavailable(errBad)
				}
				passed[in.N%keys] = append(passed[in.N%keys], in.N)
				return err
			}}
	}
	runCalls(t, keyed, func(t *testing.T, s *service, r callsRun) {
		if took := r.feed(numbers(n)); took > 15*time.Second {
			t.Errorf("it took %s", took)
		}
		r.wantInOrder(t, numbers(n))
		want(t, "most in flight", s.most, 20)
		want(t, "few calls are wasted", len(s.began) < n+100, true)
		for key, calls := range passed {
			want(t, fmt.Sprint("key ", key, " in order, once each"), slices.IsSorted(calls) && len(calls) == n/keys, true)
		}
	})
}

func TestCallsLookAheadWhereInputIsPutInOrder(t *testing.T) {
	const n = 4000
	topo, s := workers(1), taking(20*time.Millisecond)
	source := tt.AddRewindingFeeder(topo, "source", numbers(n)...).End()
	called := s.add(topo, topology.AddFunc(topo, "spread", 4, pass, source.InOrder()).InOrder())
	output := tt.Capture(topo, "output", 1, topology.AddFunc(topo, "keyed", 1, pass, called.InOrder("n")).Key("n").Global())
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		if took := (callsRun{Cluster: c, source: source}).await(n); took > 2*time.Second {
			t.Errorf("it took %s", took)
		}
		c.WaitEnded()
		want(t, "in order", slices.Equal(output.All(), numbers(n)), true)
		want(t, "calls", len(s.began), n)
	})
}

var published = topology.NewValue[topology.Published]("published")

// reviseTens makes a result of every tenth number, and revises it with each of the next nine.
func reviseTens(in Num, o *out) (err error) {
	earlier := published.Edit(o)
	if in.N%10 == 0 {
		*earlier = ""
	}
	*earlier, err = o.Publish(topology.Result{Start: int64(in.N / 10), End: int64(in.N/10 + 1)}, *earlier, func() error { return pass(in, o) })
	return err
}

func TestCallsOverlapOnAStreamThatRevises(t *testing.T) {
	const n = 2000
	topo, s, standing := workers(1), taking(20*time.Millisecond), map[int]int{}
	source := tt.AddRewindingFeeder(topo, "source", numbers(n)...).End()
	results := topology.AddFunc(topo, "results", 1, reviseTens, source.Global()).Keeps(published).Revises(conf.Always)
	topology.AddFunc(topo, "standing", 1, func(in Num, o *sink) error {
		if c := o.Change(); c.Retracts() {
			was, _ := c.Previous.Field("n").Int()
			standing[int(was)]--
		}
		standing[in.N]++
		return nil
	}, s.add(topo, results.Shuffle()).PassesRevisions().Global()).TakesRevisions()
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		if took := (callsRun{Cluster: c}).await(n); took > time.Second {
			t.Errorf("it took %s", took)
		}
		c.WaitEnded()
		want(t, "calls", len(s.began), n)
		for i := range n {
			want(t, fmt.Sprint("rows that stand for ", i), standing[i], i%10/9)
		}
	})
}
