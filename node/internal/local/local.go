// Package local is `gale run`: the node of one child process that runs all of a topology's workers.
// It opens no port, unless the topology takes requests or is to run on a cluster of real nodes that lasts as long as the run.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/node/internal/datadir"
	"github.com/gale/gale/node/internal/program"
	"github.com/gale/gale/scheduler"
	"github.com/gale/gale/transport"
)

const (
	progressEvery = 250 * time.Millisecond
	// abortLimit is how long tasks get to close after a failure or a second signal.
	abortLimit = 3 * time.Second
	// closeLimit is the least that they get otherwise; a longer message time-out extends it.
	closeLimit = 30 * time.Second
)

var errUnread = errors.New("stopped, because nothing reads the output any more")

// Options say how to run a topology.
type Options struct {
	// DataDir, when set, keeps positions, state and rejected tuples from run to run.
	DataDir string
	// DropState lets a bolt that cannot read its stored state start from empty.
	DropState bool
	// DropPositions and KeepPositions say what a spout does whose start has changed.
	DropPositions, KeepPositions bool
	// Resend sends the tuples that Selection picks from DataDir's rejected file through again.
	Resend    bool
	Selection rejects.Selection
	// Memory is how much of the machine's the run should keep within, in MiB.
	Memory int
	// Nodes, unless 0, is the size of the cluster to start.
	Nodes int
	// Bind, when set, is where the run takes requests that have Token. Listening is then told of a folder that lasts as long as the run.
	Bind           string
	Token          transport.Token
	Listening      func(dir string) error
	Stdout, Stderr io.Writer
	// Signals drains the run at its first value, and stops it at its second.
	Signals <-chan os.Signal
	// TimeToLive says how much longer it runs, counted from its start if that is still to come. It is then drained for a moment, and
	// stopped. What is still in flight is no failure.
	TimeToLive <-chan time.Duration
	// Progress, when set, is called a few times a second.
	Progress func(Summary)
}

// Run runs a topology until its input ends or it is told to stop. The summary is valid even with an error.
func Run(p *program.Program, options Options) (Summary, error) {
	topology, assignment, err := scheduler.Local(p.Topology, control.LocalNode)
	if err != nil {
		return Summary{}, err
	}
	if options.DataDir != "" {
		lock, err := datadir.Run.Lock(options.DataDir)
		if err != nil {
			return Summary{}, err
		}
		defer lock.Close()
	}
	records, err := loadRecords(options.DataDir)
	if err != nil {
		return Summary{}, err
	}
	uncovered := records.current().Ledger.Uncovered(&topology)
	if err := records.adopt(&topology, options); err != nil {
		return Summary{}, err
	}
	for _, note := range uncovered {
		fmt.Fprintln(options.Stderr, note)
	}
	resend := newResending(nil, nil)
	if options.Resend {
		selected, stored, err := readForResend(options.DataDir, options.Selection)
		if err != nil {
			return Summary{}, err
		}
		resend = newResending(selected, stored)
	}
	if options.Nodes > 0 {
		assignment = conf.Assignment{} // the cluster makes its own
	}
	rejected := &rejectedFile{dir: options.DataDir}
	defer rejected.close()
	concealer := conf.NewConcealer(p.Source.Sensitive())
	r := &run{Options: options, topology: topology, began: time.Now(), told: map[string]bool{},
		node: newNode(topology, assignment, records, rejected, resend, concealer.Replace)}
	err = r.serve(p)
	r.node.update(func(*controller) { err = errors.Join(err, removeResent(r.DataDir, r.node.resend)) })
	summary := r.summary()
	return summary, cmp.Or(err, summary.unfinished(), summary.rejectedAll(&topology))
}

// serve serves the host on a socket in a private folder, for as long as the workers run.
func (r *run) serve(p *program.Program) error {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(temp, "gale-run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r.node.state = store.New(filepath.Join(cmp.Or(r.DataDir, dir), stateName), r.DataDir != "")
	r.node.memory = r.Memory
	r.node.state.FitMemory(r.Memory << 20)
	r.node.warn = func(err error) { fmt.Fprintln(r.Stderr, conf.Printable("gale: "+err.Error())) }
	defer r.node.closeState()
	if err := r.node.checkState(r.DataDir); err != nil {
		return err
	}
	socket := filepath.Join(dir, socketName)
	listener, err := control.Listen(socket)
	if err != nil {
		return err
	}
	hosts := func(_ string, worker int) (control.Host, error) { return r.node.host(worker), nil }
	if r.Nodes > 0 {
		hosts = relays(r.node, dir)
	}
	launch := control.Launch{Source: p.Source, Topology: r.topology, Run: rand.Text(), Node: control.LocalNode, Socket: socket, SocketDir: dir, Kept: r.DataDir != ""}
	for _, w := range r.node.run.Assignment.Workers {
		launch.Workers = append(launch.Workers, w.ID)
	}
	server := &http.Server{Handler: control.Handler(hosts)}
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
	defer server.Close()
	if r.Nodes > 0 {
		return r.onCluster(p, dir)
	}
	if r.Bind != "" {
		closeGateway, err := r.openGateway(launch)
		if err != nil {
			return err
		}
		defer closeGateway()
		if err := r.Listening(dir); err != nil {
			return err
		}
	}
	return r.supervise(p, launch)
}

type run struct {
	Options
	topology conf.Topology
	node     *node
	began    time.Time
	log      *logCopy
	// told holds the components that the log has last called failing.
	told   map[string]bool
	paused string
}

func (r *run) failure() (failure error) {
	r.node.update(func(c *controller) { failure = c.failure })
	return failure
}

func (r *run) closeLimit() time.Duration {
	if r.failure() != nil {
		return abortLimit
	}
	return max(closeLimit, r.topology.Settings().Timeout)
}

func (r *run) supervise(p *program.Program, launch control.Launch) error {
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	cmd, err := control.Command(ctx, p.Executable, p.Args, launch)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.Stdout, r.log.tee(r.Stderr), time.Second
	// In a group of its own, the child misses a signal to ours, which would stop it before it had drained.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the worker: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()

	if early, exit := r.untilStopping(exited); early {
		return earlyExit(cmd.ProcessState, exit)
	}
	failure, limit := r.failure(), r.closeLimit()
	var closing error
	select {
	case exit := <-exited:
		if exit != nil && failure == nil {
			return fmt.Errorf("the worker failed while stopping: %w", exit)
		}
		return failure
	case <-time.After(limit):
		closing = fmt.Errorf("the worker was killed, because its tasks had not closed after %s", limit)
	case <-r.Signals:
		closing = errors.New("the worker was killed before its tasks had closed")
	}
	kill()
	<-exited //nolint:errcheck // it only says that it was killed
	return errors.Join(failure, closing)
}

// earlyExit says why a worker that had no order to stop is gone.
func earlyExit(state *os.ProcessState, exit error) error {
	if exit == nil {
		return errors.New("the worker exited before its input had ended")
	}
	if state != nil && state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGPIPE {
		return errUnread
	}
	return fmt.Errorf("the worker crashed: %w", exit)
}

const expiredDrain = 2 * time.Second

// untilStopping follows the controller until the workers are ordered to stop, or their process exits early.
func (r *run) untilStopping(exited chan error) (early bool, exit error) {
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	var drainLimit, expired <-chan time.Time
	timeout := r.topology.Settings().Timeout
	undrained := fmt.Errorf("after draining for %s: %w", timeout, errUndrained)
	for {
		phase, changed := r.node.update(func(*controller) {})
		if phase == stopping {
			return false, nil
		}
		var timeToLive <-chan time.Duration
		if phase != starting {
			timeToLive = r.TimeToLive
		}
		select {
		case left := <-timeToLive:
			expired = time.After(left)
		case <-changed:
		case exit := <-exited:
			if phase, _ := r.node.update(func(*controller) {}); phase != stopping {
				return true, exit
			}
			exited <- exit // it obeyed before this loop saw the order
		case <-r.Signals:
			r.node.update((*controller).interrupt)
			drainLimit = time.After(timeout)
		case <-expired:
			if expired, undrained, drainLimit = nil, nil, time.After(expiredDrain); phase != draining {
				r.node.update((*controller).interrupt)
			}
		case <-drainLimit:
			r.node.update(func(c *controller) { c.stop(undrained) })
		case <-ticker.C:
			r.show(r.summary())
		}
	}
}

func (r *run) show(s Summary) {
	for _, f := range s.Components {
		if f.Failing != "" && !r.told[f.ID] {
			fmt.Fprintln(r.Stderr, conf.Printable(fmt.Sprintf("gale: %q is failing many tuples and passing none, which counts as an outage: "+
				"they are tried again, and the run does not end until they pass or, once all input has been read, are set aside. Its last error: %s", f.ID, f.Failing)))
		}
		r.told[f.ID] = f.Failing != ""
	}
	if s.Paused != "" && s.Paused != r.paused {
		fmt.Fprintln(r.Stderr, conf.Printable("gale: transactions are paused: "+s.Paused))
	}
	if r.paused = s.Paused; r.Progress != nil {
		r.Progress(s)
	}
}

func (r *run) summary() Summary {
	s := Summary{Elapsed: time.Since(r.began), Rejections: r.node.rejected.summary()}
	r.node.update(func(c *controller) {
		s.RollBacks, s.Paused = c.rollBacks, stats.Paused(c.latest)
		s.Started, s.Draining = c.started, c.phase == draining
		s.Components, s.Crashes, s.Resent = figuresOf(&r.topology, c.latest, c.crashed), len(c.crashed), r.node.resend.summary()
	})
	return s
}
