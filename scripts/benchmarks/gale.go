//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/node/api"
)

// job is what a contestant is asked to do.
type job struct {
	// name is one of those in jobs/main.go, and flags are further flags for it.
	name  string
	flags []string
	// words is the size of the vocabulary, if not the usual one.
	words int
	// answer, if set, takes the place of the word counts.
	answer func(int64) map[string]int64
	// badEvery, unless 0, makes one line in that many a bad one, which is not of the corpus.
	badEvery int64
	// steered means that the link is slow, so that shuffle may rightly keep most lines off it.
	steered bool
}

// input returns the corpus's path, and the right answer after any number of lines.
func (b *bench) input(j job) (path string, answer func(int64) map[string]int64, err error) {
	c, err := b.corpus(cmp.Or(j.words, usualWords))
	switch {
	case j.answer != nil:
		return c.path, j.answer, err
	case strings.HasPrefix(j.name, "chain"):
		return c.path, chainSum, err
	case j.badEvery > 0:
		return c.path, func(lines int64) map[string]int64 { return c.counts(lines - lines/j.badEvery) }, err
	case strings.HasPrefix(j.name, "state"):
		return c.path, sumOfCounts, err
	case j.name == "windows":
		return c.path, windowSums, err
	}
	return c.path, c.counts, err
}

func (b *bench) jobFlags(j job, corpus, out string) []string {
	return append([]string{"-job", j.name, "-corpus", corpus, "-out", out, "-measure", fmt.Sprint(b.seconds)}, j.flags...)
}

// plain runs a job's loop, with no gale.
func plain(name string, j job) *contestant {
	return alone(name, j, func(*bench) []string { return nil })
}

// local runs a job on one worker, under `gale run`.
func local(name string, j job, options ...string) *contestant {
	return alone(name, j, func(b *bench) []string {
		return slices.Concat([]string{b.path("gale"), "run", b.path("jobs")}, options, []string{"--"})
	})
}

func alone(name string, j job, runner func(*bench) []string) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		corpus, answer, err := b.input(j)
		if err != nil {
			return sample{}, err
		}
		command := runner(b)
		if command == nil {
			command = []string{b.path("jobs")}
		}
		p, err := t.start(nil, command[0], append(command[1:], b.jobFlags(j, corpus, t.folder)...)...)
		if err == nil {
			err = t.await(p, "source.json", 1)
		}
		if err == nil {
			err = t.until("it did not exit", func() bool { return !p.running() })
		}
		if err != nil {
			return sample{}, err
		}
		s, _, err := t.judge(answer, t.cpu(), t.folder)
		if took, none := readAll[time.Duration](filepath.Join(t.folder, "commit.json")); none == nil {
			s.CommitGap = took[0].Seconds()
		}
		return s, err
	}}
}

// node is a `gale server` that a trial started.
type node struct {
	*process
	bench   *bench
	trial   *trial
	env     []string
	address string
}

// startNode starts the trial's nth node. Each needs its own ports.
func (b *bench) startNode(t *trial, n int, env []string, flags ...string) (*node, error) {
	port := 18700 + 50*n
	address := fmt.Sprint("127.0.0.1:", port)
	env = append(env, "GALE_DATA_DIR="+filepath.Join(t.folder, fmt.Sprint("node-", n)))
	p, err := t.start(env, b.path("gale"), append([]string{"server", "--bind", address,
		"--worker-ports", fmt.Sprintf("%d-%d", port+1, port+49)}, flags...)...)
	if err != nil {
		return nil, err
	}
	started := &node{process: p, bench: b, trial: t, env: env, address: address}
	for _, err = started.gale("list"); err != nil && p.running() && t.ctx.Err() == nil; _, err = started.gale("list") {
		time.Sleep(100 * time.Millisecond)
	}
	return started, err
}

func (n *node) gale(args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(n.trial.ctx, n.bench.path("gale"), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), n.env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("gale %s: %w: %s", args[0], err, &stderr)
	}
	return output, err
}

func (n *node) submit(name string, workers int, flags []string, options ...string) error {
	command := []string{"submit", n.bench.path("jobs"), "--name", name, "-c", fmt.Sprint("topology.workers=", workers)}
	_, err := n.gale(slices.Concat(command, options, []string{"--"}, flags)...)
	return err
}

// onNode runs copies of the word count at once on a real node, each in that many worker processes.
func onNode(name string, j job, copies, workers int, serverFlags ...string) *contestant {
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		corpus, answer, err := b.input(j)
		if err != nil {
			return sample{}, err
		}
		n, err := b.startNode(t, 0, nil, serverFlags...)
		var folders []string
		for i := 0; i < copies && err == nil; i++ {
			folders = append(folders, filepath.Join(t.folder, fmt.Sprint("copy-", i)))
			if err = os.Mkdir(folders[i], 0o700); err == nil {
				err = n.submit(filepath.Base(folders[i]), workers, b.jobFlags(j, corpus, folders[i]), "--inactive")
			}
		}
		// Submitting beside busy copies is slow, and the first would end before the last began.
		for i := 0; i < copies && err == nil; i++ {
			_, err = n.gale("activate", filepath.Base(folders[i]))
		}
		if err == nil {
			err = t.await(n.process, "copy-*/tally-*.json", 2*copies)
		}
		cpu := t.cpu()
		var linesCrossed float64
		if err == nil && workers > 1 {
			linesCrossed, err = n.checkHalfCrossed("copy-0", j.steered)
		}
		for i := 0; i < copies && err == nil; i++ {
			_, err = n.gale("kill", filepath.Base(folders[i]))
		}
		if err != nil {
			return sample{}, err
		}
		s, _, err := t.judge(answer, cpu, folders...)
		s.Crossed = linesCrossed
		return s, err
	}}
}

// checkHalfCrossed requires that 45% to 55% of the words, and unless they are steered of the lines, went from one worker to the other.
func (n *node) checkHalfCrossed(name string, steered bool) (ofLines float64, _ error) {
	status, err := ask[api.Status](n, "status", name)
	if err != nil {
		return 0, err
	}
	component := func(id string) api.Component {
		return status.Components[slices.IndexFunc(status.Components, func(c api.Component) bool { return c.ID == id })]
	}
	lines, split := component("lines"), component("split")
	var crossed, linesCrossed float64
	for _, w := range status.Workers {
		crossed += float64(w.SentRemote)
		for _, task := range split.TaskReports {
			if slices.Contains(w.Tasks, task.Task) && !slices.Contains(w.Tasks, lines.TaskReports[0].Task) {
				linesCrossed += float64(task.Acked)
			}
		}
	}
	ofLines, ofWords := linesCrossed/float64(lines.Emitted), (crossed-linesCrossed)/float64(split.Emitted)
	if (steered || math.Abs(ofLines-0.5) <= 0.05) && math.Abs(ofWords-0.5) <= 0.05 {
		return ofLines, nil
	}
	return ofLines, fmt.Errorf("%.0f%% of the lines and %.0f%% of the words crossed, and not half", 100*ofLines, 100*ofWords)
}

// idleCluster measures three nodes that run a word count whose spout has nothing to emit.
func idleCluster(name string) *contestant {
	const nodes = 3
	return &contestant{name: name, run: func(b *bench, t *trial) (sample, error) {
		j := job{name: "wordcount", flags: []string{"-rate", "-1"}}
		corpus, _, err := b.input(j)
		if err != nil {
			return sample{}, err
		}
		cluster, err := b.startCluster(t, nodes)
		if err == nil {
			err = cluster[0].submit("idle", nodes, b.jobFlags(j, corpus, t.folder))
		}
		if err != nil {
			return sample{}, err
		}
		time.Sleep(2 * time.Second)
		before := t.cpu()
		time.Sleep(time.Duration(b.seconds) * time.Second)
		s := sample{IdleCores: (t.cpu() - before) / float64(b.seconds) / nodes}
		_, err = cluster[0].gale("kill", "idle")
		return s, err
	}}
}

// startTopology saves a topology file in the trial's folder, and starts gale run on it.
func (b *bench) startTopology(t *trial, name, topology string) (*process, error) {
	if err := os.WriteFile(filepath.Join(t.folder, name), []byte(topology), 0o600); err != nil {
		return nil, err
	}
	return t.start(nil, b.path("gale"), "run", name, "--data-dir", "data")
}

func (b *bench) runTopology(t *trial, name, topology string) error {
	p, err := b.startTopology(t, name, topology)
	if err != nil {
		return err
	}
	return t.wait(p)
}
