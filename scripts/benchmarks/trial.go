//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/scripts/benchmarks/round"
)

// trial is one contestant's round: a folder, and the processes started for it.
type trial struct {
	ctx     context.Context
	folder  string
	began   time.Time
	started []*process
	// peak holds the most memory that each process has had, children included.
	peak map[int]uint64
}

type process struct {
	*exec.Cmd
	exited chan struct{}
}

func (t *trial) logFile() string { return filepath.Join(t.folder, "log") }

func (t *trial) logTail() string {
	text, _ := os.ReadFile(t.logFile()) // there is none if nothing was started
	return string(text[max(0, len(text)-1500):])
}

func (t *trial) start(env []string, program string, args ...string) (*process, error) {
	log, err := os.OpenFile(t.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{Cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = t.folder, append(os.Environ(), env...), log, log
	if t.began.IsZero() {
		t.began, t.peak = time.Now(), map[int]uint64{}
	}
	if err := p.Start(); err != nil {
		return nil, err
	}
	t.started = append(t.started, p)
	go func() {
		defer close(p.exited)
		_ = p.Wait() // the round's files say how it went
	}()
	return p, nil
}

// wait returns once a process has exited, whatever its status.
func (t *trial) wait(p *process) error {
	select {
	case <-p.exited:
		return nil
	case <-t.ctx.Done():
		return errors.New("it did not finish")
	}
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// family returns the running processes that the trial started, and their children.
func (t *trial) family() (family []procfs.Proc) {
	all, _ := procfs.AllProcs() // with none, the round has no figures for memory and CPU
	for _, proc := range all {
		stat, err := proc.Stat()
		if err == nil && slices.ContainsFunc(t.started, func(p *process) bool {
			return p.running() && (p.Process.Pid == stat.PID || p.Process.Pid == stat.PPID)
		}) {
			family = append(family, proc)
		}
	}
	return family
}

func (t *trial) end() {
	for _, proc := range t.family() {
		_ = syscall.Kill(proc.PID, syscall.SIGKILL) // it may have just exited
	}
	for _, p := range t.started {
		<-p.exited
	}
}

// cpu returns the CPU time so far, in seconds.
func (t *trial) cpu() (seconds float64) {
	for _, proc := range t.family() {
		if stat, err := proc.Stat(); err == nil {
			seconds += stat.CPUTime()
		}
	}
	for _, p := range t.started {
		if !p.running() {
			seconds += (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
		}
	}
	return seconds
}

// await waits until that many files match a pattern, noting the use of memory meanwhile.
func (t *trial) await(p *process, pattern string, count int) error {
	for {
		for _, proc := range t.family() {
			if status, err := proc.NewStatus(); err == nil {
				t.peak[proc.PID] = max(t.peak[proc.PID], status.VmHWM)
			}
		}
		running := p.running()
		if found, err := filepath.Glob(filepath.Join(t.folder, pattern)); err != nil || len(found) >= count {
			return err
		}
		if !running {
			return fmt.Errorf("it ended with no result: %s", p.ProcessState)
		}
		select {
		case <-time.After(500 * time.Millisecond):
		case <-p.exited:
		case <-t.ctx.Done():
			return errors.New("it did not finish")
		}
	}
}

// judge checks the answers in some folders of results, one for each topology, and turns them into a sample.
func (t *trial) judge(answer func(lines int64) map[string]int64, cpu float64, folders ...string) (s sample, _ []round.Tally, _ error) {
	var lines int64
	var tallies []round.Tally
	for _, folder := range folders {
		sources, err := readAll[round.Source](filepath.Join(folder, "source.json"))
		if err == nil {
			tallies, err = readAll[round.Tally](filepath.Join(folder, "tally-*.json"))
		}
		if err != nil {
			return s, nil, err
		}
		source, counts := sources[0], map[string]int64{}
		var total, busiest int64
		for _, tally := range tallies {
			var load int64
			for word, n := range tally.Counts {
				counts[word], load = counts[word]+n, load+n
			}
			total, busiest = total+load, max(busiest, load)
			if start := time.Unix(0, tally.First).Sub(t.began).Seconds(); start > 0 && (s.Start == 0 || start < s.Start) {
				s.Start = start
			}
		}
		if source.Failed > 0 || source.Measured == 0 || !maps.Equal(counts, answer(source.Total)) {
			return s, nil, fmt.Errorf("a wrong answer after %d lines, of which %d failed", source.Total, source.Failed)
		}
		lines += source.Total
		s.Rate += float64(source.Measured) / source.Took.Seconds()
		s.P50, s.P99 = source.P50.Seconds(), source.P99.Seconds()
		s.Imbalance = float64(busiest) * float64(len(tallies)) / float64(total)
	}
	s.CPUPerLine = cpu / float64(lines)
	for _, bytes := range t.peak {
		s.PeakBytes += float64(bytes)
	}
	return s, tallies, nil
}

func readAll[T any](pattern string) ([]T, error) {
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		return nil, errors.Join(err, fmt.Errorf("there is no %s", filepath.Base(pattern)))
	}
	all := make([]T, len(paths))
	for i, path := range paths {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &all[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
