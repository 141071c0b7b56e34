// Package supervisor keeps one process running for each worker that the cluster has placed on this node,
// and is those workers' Host. Workers outlive it: the next supervisor in the same folder adopts them.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/host"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/internal/proctree"
	"github.com/gale/gale/node/internal/supervisor/cgroup"
)

const (
	interval = 100 * time.Millisecond
	// stallLimit is the gap between rounds that shows this process itself to have been frozen.
	stallLimit = 2 * time.Second
)

// Options is what a Supervisor needs.
type Options struct {
	// Node and Cluster are ids.
	Node, Cluster string
	// Dir is the node's data folder, as an absolute path.
	Dir string
	// Gale is the path of this binary, which is the worker of a topology file.
	Gale string
	// Memory is the node's, in MiB. MachineMemory is the bytes that its machine or container really has.
	Memory        int
	MachineMemory int64
	// Network has the hosts and the range of ports.
	Network     control.Network
	Log         host.Log
	Secrets     func(fsm.Run) (fsm.Secrets, error)
	Credentials func(fsm.Run) (conf.Credentials, error)
	// Fetch returns the path of a blob.
	Fetch         func(ctx context.Context, hash string) (string, error)
	Unpack        func(archive io.Reader, dir string) error
	Shards        host.Shards
	StoreRejected host.StoreRejected
	// Record takes each report that has measures.
	Record func(run fsm.Run, node string, report *stats.Report, conceal func(string) string, now time.Time)
	Logger *slog.Logger
}

// Supervisor runs a node's workers.
type Supervisor struct {
	Options
	started  time.Time
	launcher launcher
	groups   cgroup.Node
	meter    proctree.Meter
	server   *http.Server
	wake     chan struct{}
	// draining and stopping are closed in turn by StopWorkers.
	draining, stopping chan struct{}
	jobs               sync.WaitGroup
	unpacking, sealing sync.Mutex
	describing         sync.RWMutex

	mu      sync.Mutex
	workers map[key]*worker
	// seen is the index of the last state acted on, and lastRound is when that was.
	seen      uint64
	lastRound time.Time
	leases    []*resendLease
	// redirected is closed when workers' directions may have changed.
	redirected chan struct{}
}

type key struct {
	Run    string `json:"run"`
	Worker int    `json:"worker"`
}

type worker struct {
	key
	life
	topology string
	process  *process
	// abort ends a launch that is no longer wanted.
	abort      context.CancelFunc
	report     *stats.Report
	announcing bool
	// killedFor is set when the supervisor itself ends the process.
	killedFor          string
	lastError, logTail string
}

// Open adopts the workers of an earlier supervisor, and starts to answer them.
func Open(o Options) (*Supervisor, error) {
	s := newSupervisor(o)
	s.launcher = system{s}
	for _, dir := range []string{s.runDir(), s.codeDir()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	if err := s.adopt(); err != nil {
		return nil, fmt.Errorf("look for running workers: %w", err)
	}
	listener, err := control.Listen(s.socket())
	if err != nil {
		return nil, err
	}
	s.groups = cgroup.Open(s.Node)
	hosts := func(run string, worker int) (control.Host, error) { return s.host(run, worker), nil }
	s.server = &http.Server{Handler: http.MaxBytesHandler(control.Handler(hosts), maxCall), ReadHeaderTimeout: 10 * time.Second}
	go s.server.Serve(listener) //nolint:errcheck // it ends only by Close
	return s, nil
}

func newSupervisor(o Options) *Supervisor {
	return &Supervisor{
		Options: o, started: time.Now(), wake: make(chan struct{}, 1), draining: make(chan struct{}), stopping: make(chan struct{}),
		workers: map[key]*worker{}, redirected: make(chan struct{}),
	}
}

func (s *Supervisor) adopt() error {
	survivors, err := s.launcher.survivors()
	for _, p := range survivors {
		w := &worker{key: p.key, topology: p.Topology, process: p}
		w.began(time.Now())
		s.workers[p.key] = w
		s.about(w).Info("adopted a worker", "pid", p.PID)
	}
	return err
}

// Close stops answering, and leaves the workers running.
func (s *Supervisor) Close() error {
	s.groups.Close()
	return s.server.Close()
}

// WorkDir returns the folder, within a data folder, that holds each topology's working folder.
func WorkDir(dataDir string) string { return filepath.Join(dataDir, "work") }

func (s *Supervisor) runDir() string  { return filepath.Join(s.Dir, "run") }
func (s *Supervisor) codeDir() string { return filepath.Join(s.Dir, "code") }
func (s *Supervisor) socket() string  { return filepath.Join(s.runDir(), "node.sock") }

// LogDir is the folder of the workers' logs.
func (s *Supervisor) LogDir() string { return filepath.Join(s.Dir, "logs") }

// Run reconciles until ctx ends.
func (s *Supervisor) Run(ctx context.Context) {
	defer s.jobs.Wait()
	s.jobs.Go(func() { s.enforceLimits(ctx) })
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		// A state that has not caught up may lack runs that are alive, or hold ones that have ended.
		current := s.Log.Current()
		state, changed := s.Log.Watch()
		if current || closed(s.stopping) {
			s.reconcile(ctx, state, time.Now())
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-s.wake:
		case <-ticker.C:
		}
	}
}

func (s *Supervisor) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// wants reports whether a worker should be running on this node.
func (s *Supervisor) wants(state *fsm.State, k key) bool {
	run := state.Runs[k.Run]
	placed := run.Assignment.Worker(k.Worker)
	return placed != nil && placed.Node == s.Node && run.Phase != fsm.Stopping && !closed(s.stopping)
}

func (s *Supervisor) reconcile(ctx context.Context, state *fsm.State, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, run := range state.Runs {
		for _, placed := range run.Assignment.Workers {
			if k := (key{run.ID, placed.ID}); placed.Node == s.Node && s.workers[k] == nil && s.wants(state, k) {
				s.workers[k] = &worker{key: k, topology: run.Topology.Name}
			}
		}
	}
	stalled := now.Sub(s.lastRound) > stallLimit
	for k, w := range s.workers {
		run := state.Runs[k.Run]
		w.wanted, w.hasty = s.wants(state, k), run.Phase == fsm.Stopping && !run.Drained
		if stalled { // the silence was ours
			w.heard = now
		}
	}
	for k, w := range s.workers {
		s.reconcileWorker(ctx, state.Runs[k.Run], w, now)
	}
	s.seen, s.lastRound = state.Index, now
}

func (s *Supervisor) reconcileWorker(ctx context.Context, run fsm.Run, w *worker, now time.Time) {
	if w.running {
		if how, ended := s.launcher.ended(w.process); ended {
			s.recordExit(w, how, now)
		} else {
			s.trimLog(w)
		}
	}
	switch w.next(now) {
	case launch:
		if !s.hasPredecessor(w) {
			s.launch(ctx, run, w)
		}
	case killFrozen:
		s.condemn(w, "it stopped reporting, and was killed")
	case killStubborn:
		s.condemn(w, fmt.Sprintf("it did not stop within %s, and was killed", w.stopLimit()))
	case forget:
		delete(s.workers, w.key)
	case leave:
		if w.launching && !w.wanted {
			w.abort()
		}
	}
	if w.wanted && w.report != nil && w.report.Endpoint != (conf.Endpoint{}) && w.report.Endpoint != run.Endpoints[w.Worker] && !w.announcing {
		s.announce(ctx, w)
	}
}

// hasPredecessor reports whether a worker of the same topology is still on its way out.
// It may hold the very files that the new one would write.
func (s *Supervisor) hasPredecessor(w *worker) bool {
	for _, other := range s.workers {
		if other.topology == w.topology && other.running && !other.wanted {
			return true
		}
	}
	return false
}

func (s *Supervisor) condemn(w *worker, reason string) {
	w.killedFor = reason
	s.launcher.kill(w.process)
}

func (s *Supervisor) recordExit(w *worker, how string, now time.Time) {
	s.launcher.kill(w.process) // its children
	if w.killedFor != "" {
		how = w.killedFor
	}
	if w.wanted || w.killedFor != "" {
		w.lastError, w.logTail = how, tail(s.logFile(w), w.process.LogStart)
		s.about(w).Warn("a worker died", "how", how, "log", s.logFile(w))
	}
	w.failed(now)
	w.process, w.report, w.killedFor = nil, nil, ""
	_ = os.Remove(s.recordFile(w.key)) // one that stays is found dead at the next start
}

func (s *Supervisor) announce(ctx context.Context, w *worker) {
	w.announcing = true
	command := fsm.Announce{Run: w.Run, Worker: w.Worker, Endpoint: w.report.Endpoint}
	s.jobs.Go(func() {
		if err := s.Log.Propose(ctx, command); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			s.about(w).Warn("cannot announce a worker to its peers", "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		w.announcing = false
	})
}

func (s *Supervisor) about(w *worker) *slog.Logger {
	return s.Logger.With("topology", w.topology, "worker", w.Worker)
}

// StopWorkers deactivates this node's spouts, lets tuples in flight finish for at most wait,
// and stops every worker. Run must still be running, and starts no more.
func (s *Supervisor) StopWorkers(wait time.Duration) {
	s.changeDirections(func() { close(s.draining) })
	s.await(wait, func(w *worker) bool { return w.report == nil || !w.report.Active && w.report.Idle })
	s.changeDirections(func() { close(s.stopping) })
	s.await(2*stopLimit, func(*worker) bool { return false })
}

// await waits until every worker that is left is done, or for the limit.
func (s *Supervisor) await(limit time.Duration, done func(*worker) bool) {
	allDone := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, w := range s.workers {
			if !done(w) {
				return false
			}
		}
		return true
	}
	for deadline := time.Now().Add(limit); !allDone() && time.Now().Before(deadline); {
		time.Sleep(interval)
	}
}

// Figures describes this node's workers, with no secret in their errors.
func (s *Supervisor) Figures() stats.NodeFigures {
	s.mu.Lock()
	figures := stats.NodeFigures{Seen: s.seen, Uptime: time.Since(s.started), Slots: s.Network.LastPort - s.Network.FirstPort + 1}
	for _, w := range s.workers {
		f := stats.WorkerFigures{
			Run: w.Run, Worker: w.Worker, Report: w.report, Age: time.Since(w.heard), Restarts: w.restarts, Crashes: w.crashes,
			LastError: w.lastError, LogTail: w.logTail, LogFile: s.logFile(w),
		}
		if w.running {
			f.PID = w.process.PID
		}
		figures.Workers = append(figures.Workers, f)
	}
	s.mu.Unlock()

	for i := range figures.Workers {
		f := &figures.Workers[i]
		conceal := s.Concealer(f.Run)
		f.LastError, f.LogTail = conceal(f.LastError), conceal(f.LogTail)
		if f.Report == nil {
			continue
		}
		report := *f.Report
		report.Tasks = slices.Clone(report.Tasks)
		report.Paused = conceal(report.Paused)
		for j, task := range report.Tasks {
			report.Tasks[j].Note = conceal(task.Note)
			if clock := task.Clock; clock != nil {
				report.Tasks[j].Clock = &stats.ClockReport{Watermark: clock.Watermark, WaitsFor: conceal(clock.WaitsFor)}
			}
			report.Tasks[j].LastError, report.Tasks[j].LastRejection = task.LastError.Concealed(conceal), task.LastRejection.Concealed(conceal)
		}
		f.Report = &report
	}
	return figures
}
