//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// roundLimit is how much longer than its measured part a round may take.
const roundLimit = 5 * time.Minute

// bench holds what every round needs.
type bench struct {
	ctx        context.Context
	folder     string
	seconds    int
	jvmOptions []string
	corpora    map[int]*corpus
	files      map[string]*inputFile
	classPaths map[string]string
}

// contestant is one way to do one job.
type contestant struct {
	name string
	// peer is "storm" or "flink", or "" for a Go program.
	peer string
	// settings are shown with the results.
	settings []string
	run      func(b *bench, r *trial) (sample, error)
	// extra is added to roundLimit.
	extra time.Duration
}

func (c *contestant) allowed(extra time.Duration) *contestant {
	c.extra = extra
	return c
}

// sample is the outcome of one round. Times are in seconds.
type sample struct {
	Rate       float64 `json:"rate,omitempty"`
	P50        float64 `json:"p50,omitempty"`
	P99        float64 `json:"p99,omitempty"`
	CPUPerLine float64 `json:"cpu_per_line,omitempty"`
	PeakBytes  float64 `json:"peak_bytes,omitempty"`
	Start      float64 `json:"start,omitempty"`
	IdleCores  float64 `json:"idle_cores,omitempty"`
	// CommitGap is the longest time between two commits.
	CommitGap float64 `json:"commit_gap,omitempty"`
	// Gap is the longest time without an ack.
	Gap float64 `json:"gap,omitempty"`
	// Imbalance is the busiest counting task's load over the mean.
	Imbalance float64 `json:"imbalance,omitempty"`
	// Crossed is the share of the lines that went from one worker to the other.
	Crossed float64 `json:"crossed,omitempty"`
}

// result is all of one contestant's rounds. A round with a wrong answer is void.
type result struct {
	Contestant string   `json:"contestant"`
	Settings   []string `json:"settings,omitempty"`
	Rounds     []sample `json:"rounds"`
	Void       []string `json:"void,omitempty"`
}

type results map[*contestant]*result

func newBench(ctx context.Context, seconds int, jvmOptions []string) (*bench, error) {
	folder, err := filepath.Abs(".tools/bench")
	return &bench{ctx: ctx, folder: folder, seconds: seconds, jvmOptions: jvmOptions,
		corpora: map[int]*corpus{}, files: map[string]*inputFile{}, classPaths: map[string]string{}}, err
}

func (b *bench) path(name string) string { return filepath.Join(b.folder, name) }

func (b *bench) build() error {
	return errors.Join(
		call(b.ctx, "go", "build", "-o", b.path("gale"), "."),
		call(b.ctx, "go", "build", "-o", b.path("jobs"), "./scripts/benchmarks/jobs"))
}

func call(ctx context.Context, program string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, args[0], err, output)
	}
	return nil
}

// alternate gives each contestant a turn in every round, so that a noisy minute falls on all alike.
func (b *bench) alternate(entrants []*contestant, rounds int) results {
	all := results{}
	for round := range rounds {
		for _, c := range entrants {
			if b.ctx.Err() != nil {
				return all
			}
			if round == 0 {
				all[c] = &result{Contestant: c.name, Settings: c.settings}
			}
			s, err := b.play(c)
			if err != nil {
				log.Printf("round %d, %s: void: %v", round+1, c.name, err)
				all[c].Void = append(all[c].Void, err.Error())
				continue
			}
			log.Printf("round %d, %s: %s", round+1, c.name, s)
			all[c].Rounds = append(all[c].Rounds, s)
		}
	}
	return all
}

func (b *bench) play(c *contestant) (sample, error) {
	if err := b.preparePeer(c.peer); err != nil {
		return sample{}, fmt.Errorf("%s cannot be had: %w", c.peer, err)
	}
	folder, err := os.MkdirTemp("", "gale-bench-")
	if err != nil {
		return sample{}, err
	}
	defer os.RemoveAll(folder)
	ctx, cancel := context.WithTimeout(b.ctx, roundLimit+c.extra+time.Duration(b.seconds)*time.Second)
	defer cancel()
	t := &trial{ctx: ctx, folder: folder}
	defer t.end()
	s, err := c.run(b, t)
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, t.logTail())
	}
	return s, err
}

func (all results) voided() error {
	for _, r := range all {
		if len(r.Void) > 0 {
			return errors.New("some rounds were void")
		}
	}
	return nil
}

// median returns 0 for a contestant that has no good round.
func (all results) median(c *contestant, of func(sample) float64) float64 {
	if all[c] == nil || len(all[c].Rounds) == 0 {
		return 0
	}
	var values []float64
	for _, s := range all[c].Rounds {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
