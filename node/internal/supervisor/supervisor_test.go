package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/stats"
)

// machine is a simulated launcher and log. Its processes report every second and obey orders, unless they are frozen.
type machine struct {
	t *testing.T
	*fsm.Machine
	behind     atomic.Bool
	supervisor atomic.Pointer[Supervisor]
	// crash ends the supervisor, and none of its workers.
	crash func()

	mu       sync.Mutex
	running  map[int]*process
	frozen   map[int]bool
	attempts int
	refusal  error
}

// simulate runs a test on a simulated clock, from the moment that worker 1 of the run "r" is placed on the node.
func simulate(t *testing.T, test func(*machine)) {
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t, Machine: fsm.NewMachine(), running: map[int]*process{}, frozen: map[int]bool{}}
		m.apply(fsm.Submit{Run: fsm.Run{ID: "r", Topology: conf.Topology{Name: "t"}}})
		m.place(1)
		m.boot()
		go m.live()
		test(m)
	})
}

func (*machine) pause(*process) func() { return func() {} }

func (m *machine) boot() {
	s := newSupervisor(Options{
		Node: "n", Dir: m.t.TempDir(), Log: m, Logger: slog.New(slog.DiscardHandler),
		Secrets: func(fsm.Run) (fsm.Secrets, error) { return fsm.Secrets{}, nil },
	})
	s.launcher = m
	if err := s.adopt(); err != nil {
		m.t.Fatal(err)
	}
	m.supervisor.Store(s)
	ctx, cancel := context.WithCancel(m.t.Context())
	m.crash = func() {
		cancel()
		synctest.Wait()
	}
	go s.Run(ctx)
	synctest.Wait()
}

func (m *machine) live() {
	for {
		select {
		case <-m.t.Context().Done():
			return
		case <-time.After(time.Second):
		}
		all, _ := m.survivors()
		for _, p := range all {
			m.mu.Lock()
			frozen := m.frozen[p.PID]
			m.mu.Unlock()
			if frozen {
				continue
			}
			h := m.supervisor.Load().host(p.Run, p.Worker)
			_ = h.Report(m.t.Context(), stats.Report{Endpoint: conf.Endpoint{Address: "a", Boot: uint64(p.PID)}})
			ctx, cancel := context.WithTimeout(m.t.Context(), time.Millisecond)
			if orders, _ := h.Orders(ctx, 0); orders.Stop {
				m.kill(p)
			}
			cancel()
		}
	}
}

func (m *machine) Current() bool { return !m.behind.Load() }

func (m *machine) Sync(context.Context) (*fsm.State, error) { return m.State(), nil }

func (m *machine) Propose(_ context.Context, command fsm.Command) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Apply(m.State().Index+1, command)
}

func (m *machine) apply(command fsm.Command) {
	if err := m.Propose(m.t.Context(), command); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) place(worker int) {
	m.apply(fsm.Assign{Run: "r", Replaces: m.State().Runs["r"].Assignment.Generation,
		Assignment: conf.Assignment{Workers: []conf.Worker{{ID: worker, Node: "n"}}}})
}

func (m *machine) spawn(_ context.Context, _ fsm.Run, w *worker) (*process, func(), error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.attempts++; m.refusal != nil {
		return nil, nil, m.refusal
	}
	m.running[m.attempts] = &process{key: w.key, Topology: w.topology, PID: m.attempts}
	return m.running[m.attempts], func() {}, nil
}

func (m *machine) ended(p *process) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return "it exited", m.running[p.PID] == nil
}

func (m *machine) kill(p *process) { m.change(func() { delete(m.running, p.PID) }) }

func (m *machine) survivors() ([]*process, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.running)), nil
}

func (m *machine) change(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

// after lets time pass, and requires that exactly these processes run then. PIDs count the launches.
func (m *machine) after(d time.Duration, pids ...int) {
	m.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if got := slices.Sorted(maps.Keys(m.running)); !slices.Equal(got, pids) {
		m.t.Fatalf("%v run, want %v", got, pids)
	}
}

func (m *machine) expectError(want string) stats.WorkerFigures {
	m.t.Helper()
	f := m.supervisor.Load().Figures().Workers[0]
	if !strings.Contains(f.LastError, want) {
		m.t.Errorf("its last error is %q, want %q", f.LastError, want)
	}
	return f
}

func TestDeadAndFrozenWorkersAreReplacedAndAnnounced(t *testing.T) {
	simulate(t, func(m *machine) {
		m.after(time.Minute, 1)
		m.kill(&process{PID: 1})
		m.after(2*interval, 2)
		m.after(time.Minute, 2)
		m.change(func() { m.frozen[2] = true })
		m.after(silenceLimit-2*time.Second, 2)
		m.after(5*time.Second, 3)
		m.expectError("stopped reporting")
		if endpoint := m.State().Runs["r"].Endpoints[1]; endpoint.Boot != 3 {
			t.Errorf("its peers are told of %+v", endpoint)
		}
	})
}

func TestAWorkerThatCannotStartIsTriedEverMoreSlowly(t *testing.T) {
	simulate(t, func(m *machine) {
		m.change(func() { m.refusal = errors.New("no such program") })
		m.kill(&process{PID: 1})
		m.after(2 * time.Minute)
		tries := m.expectError("no such program").Crashes
		if tries < 8 || tries > 12 {
			t.Errorf("it failed %d times in two minutes", tries)
		}
		m.change(func() { m.refusal = nil })
		m.after(maxBackoff, tries+1)
	})
}

func TestANewSupervisorAdoptsAndStopsNothingUntilItHasCaughtUp(t *testing.T) {
	simulate(t, func(m *machine) {
		m.crash()
		m.boot()
		m.after(time.Minute, 1)

		m.crash()
		m.behind.Store(true)
		m.place(2)
		m.boot()
		m.after(time.Minute, 1)
		m.behind.Store(false)
		m.after(2*time.Second, 2)
	})
}

func TestAStrayIsKilledBeforeItsHeirStarts(t *testing.T) {
	simulate(t, func(m *machine) {
		m.change(func() { m.frozen[1] = true })
		m.place(2)
		m.after(stopLimit-time.Second, 1)
		m.after(2*time.Second, 2)
		stray := m.supervisor.Load().host("r", 1)
		if err := stray.StoreRejected(t.Context(), nil); !errors.Is(err, host.ErrStray) {
			t.Errorf("the stray's write gave %v", err)
		}
	})
}
