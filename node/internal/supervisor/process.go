package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/internal/supervisor/cgroup"
)

// process is a worker's process. Its exported fields are on disk for as long as it runs.
type process struct {
	key
	Topology string `json:"topology"`
	PID      int    `json:"pid"`
	// Birth tells it from any other process that has had, or will have, its PID.
	Birth string `json:"birth"`
	// LogStart is where its output begins in the log file.
	LogStart int64 `json:"log_start"`
	// Memory is its limit in bytes, or 0 if an older gale started it. Confined means that a cgroup holds it to that.
	Memory   int64 `json:"memory,omitempty"`
	Confined bool  `json:"confined,omitempty"`
	// machineKills is what the function of that name gave at its start.
	machineKills int
	// exit yields how it ended. It is nil for an adopted process, which is not our child.
	exit chan string
}

// launcher is all that a supervisor does with processes.
type launcher interface {
	// spawn leaves the new process waiting until release is called.
	spawn(context.Context, fsm.Run, *worker) (p *process, release func(), err error)
	ended(*process) (how string, ended bool)
	// kill ends a process and its children.
	kill(*process)
	memory([]*process) []holding
	// pause returns once a process can write nothing until resume.
	pause(*process) (resume func())
	// survivors returns those that an earlier supervisor left running.
	survivors() ([]*process, error)
}

// system is the launcher of real processes.
type system struct{ *Supervisor }

func (s system) spawn(ctx context.Context, run fsm.Run, w *worker) (*process, func(), error) {
	limits := limitsOf(run, w.Worker, s.Memory)
	cmd, err := s.command(ctx, run, w, limits.Memory)
	if err != nil {
		return nil, nil, err
	}
	return s.start(cmd, w, limits)
}

func (s system) ended(p *process) (how string, ended bool) {
	if how, ended = p.ended(); ended {
		how = s.explain(p, how)
		go s.removeGroup(p)
	}
	return how, ended
}

func (p *process) ended() (how string, ended bool) {
	if p.exit == nil {
		return "it exited", startTime(p.PID) != p.Birth
	}
	select {
	case how = <-p.exit:
		return how, true
	default:
		return "", false
	}
}

// kill ends the process's whole group and its descendants, unless its PID has passed to another process.
func (s system) kill(p *process) {
	now := startTime(p.PID)
	if now != "" && now != p.Birth {
		return
	}
	targets := []int{-p.PID}
	if now != "" {
		targets = append(targets, s.meter.Measure(p.PID)[0].PIDs...)
	}
	for _, pid := range targets {
		_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it is gone
	}
}

// pauseLimit ends the wait for a thread that is stuck in the kernel.
const pauseLimit = time.Second

func (system) pause(p *process) (resume func()) {
	if startTime(p.PID) != p.Birth || syscall.Kill(-p.PID, syscall.SIGSTOP) != nil {
		return func() {}
	}
	for deadline := time.Now().Add(pauseLimit); !stopped(p.PID) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return p.resume
}

func (p *process) resume() { _ = syscall.Kill(-p.PID, syscall.SIGCONT) } // fails only if the group is empty

func (s *Supervisor) recordFile(k key) string {
	return filepath.Join(s.runDir(), fmt.Sprintf("%s-%d.json", k.Run, k.Worker))
}

// start leaves the new process waiting for its launch, which release sends. The record is written in between,
// so a supervisor that dies leaves a worker that the next can adopt or one that exits, and never a twin.
func (s system) start(cmd *exec.Cmd, w *worker, limits cgroup.Limits) (p *process, release func(), err error) {
	output, logStart, err := openLog(s.logFile(w))
	if err != nil {
		return nil, nil, err
	}
	defer output.Close()
	launch := cmd.Stdin
	cmd.Stdin, cmd.Stdout, cmd.Stderr = nil, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // its own process group, out of the terminal's reach
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	pid := cmd.Process.Pid
	p = &process{key: w.key, Topology: w.topology, PID: pid, Birth: startTime(pid), LogStart: logStart, exit: make(chan string, 1)}
	go func() {
		_ = cmd.Wait() // the state says more
		p.exit <- "it ended with " + cmd.ProcessState.String()
		s.nudge()
	}()
	s.confine(p, limits)
	record, err := json.Marshal(p)
	if err == nil {
		err = renameio.WriteFile(s.recordFile(w.key), record, 0o600, renameio.WithTempDir(s.runDir()))
	}
	if err != nil {
		s.kill(p)
		return nil, nil, err
	}
	return p, func() {
		_, _ = io.Copy(stdin, launch) // a worker that misses it exits, and says why
		stdin.Close()
	}, nil
}

func (s system) survivors() (running []*process, err error) {
	entries, err := os.ReadDir(s.runDir())
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(s.runDir(), entry.Name())
		if filepath.Ext(path) != ".json" {
			continue
		}
		record, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if p := new(process); json.Unmarshal(record, p) == nil && p.Birth != "" && startTime(p.PID) == p.Birth {
			p.resume() // its supervisor may have died while it was paused
			running = append(running, p)
		} else if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return running, nil
}
