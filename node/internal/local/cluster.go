package local

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/program"
	"github.com/gale/gale/scheduler"
)

// MaxNodes is the largest cluster that a run starts.
const MaxNodes = 32

// formLimit is how long the nodes get to find each other.
const formLimit = time.Minute

// PartFlag is the flag by which `gale run` starts itself as one part of a cluster. Its argument is the run's folder.
const PartFlag = "part"

// RunPart does what PartFlag asks.
func RunPart(part, dir string) error {
	var s setup
	encoded, err := os.ReadFile(filepath.Join(dir, setupName))
	if err == nil {
		err = json.Unmarshal(encoded, &s)
	}
	switch {
	case err != nil:
		return fmt.Errorf("read the run's set-up: %w", err)
	case part == "reaper":
		return s.superviseNodes(dir)
	}
	return s.becomeWorker(dir)
}

// onCluster runs the topology on real nodes, all within dir.
func (r *run) onCluster(p *program.Program, dir string) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed output is to be an error, as it is for a child
	s, err := writeSetup(p, r.Options, dir)
	if err != nil {
		return err
	}
	token := r.Token.Reveal()
	client, err := api.NewClient(s.Addresses[0], token)
	if err != nil {
		return err
	}
	fail := func(err error) { r.node.update(func(c *controller) { c.stop(err) }) }
	out := &outputs{broken: func() { fail(errUnread) }}
	defer out.close()
	if err := errors.Join(out.gather(dir, stdoutName, r.Stdout), out.gather(dir, stderrName, r.Stderr)); err != nil {
		return err
	}
	stop, err := startReaper(s.Gale, dir, token, fail)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	calls.Go(func() {
		if err := submit(ctx, client, p, r.Nodes, r.node.records.current().Knobs); err != nil {
			fail(errors.New(p.Conceal(err.Error())))
		} else if r.Bind != "" {
			if err := r.Listening(dir); err != nil {
				fail(err)
			}
		}
	})
	_, _ = r.untilStopping(nil) // only the controller ends it
	err = r.kill(client)
	cancel()
	calls.Wait()
	return errors.Join(err, stop(), r.failure())
}

// startReaper calls lost if the cluster ends before stop is called. That waits until all of it is gone.
func startReaper(gale, dir, token string, lost func(error)) (stop func() error, err error) {
	cmd := exec.Command(gale, "run", "--"+PartFlag, "reaper", dir)
	// The user's own settings for a node must not reach these.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_") })
	cmd.Env = append(cmd.Env, "GALE_TOKEN="+token, galeVariable+"="+gale, folderVariable+"="+dir)
	var complaint bytes.Buffer
	cmd.Stderr, cmd.SysProcAttr = &complaint, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the cluster: %w", err)
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if err := cmd.Wait(); err != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // its nodes, if it was killed before them
			lost(fmt.Errorf("the cluster ended (%w)\n%s", err, &complaint))
		}
	}()
	return func() error {
		_ = lifeline.Close() // Wait may have
		<-gone
		return cleanUp(dir)
	}, nil
}

// submit waits for every node, so that the topology is placed once and for all.
func submit(ctx context.Context, client *api.Client, p *program.Program, want int, knobs map[string]string) error {
	ticker, limit := time.NewTicker(50*time.Millisecond), time.After(formLimit)
	defer ticker.Stop()
	for {
		nodes, err := client.Nodes(ctx)
		if nodes = slices.DeleteFunc(nodes, func(n api.Node) bool { return n.Status != api.Alive || n.Platform == "" }); len(nodes) == want {
			break
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-limit:
			return errors.Join(fmt.Errorf("only %d of %d nodes had joined after %s; try fewer", len(nodes), want, formLimit), err)
		}
	}
	hash, err := client.Upload(ctx, strings.NewReader(workerScript))
	if err == nil {
		version := api.Version{Topology: scheduler.Anywhere(p.Topology), Programs: map[string]string{program.ThisPlatform: hash}}
		_, err = client.Submit(ctx, api.Submission{Version: version})
	}
	for key, value := range knobs { // the workers have them already, but the cluster would list their defaults
		if err == nil && p.Topology.CheckKnob(key, value) == nil {
			err = client.Set(ctx, p.Topology.Name, api.Knob{Key: key, Value: value})
		}
	}
	return err
}

// kill has the cluster close the tasks. After a failure that is only a courtesy, and the failure is all that is said.
func (r *run) kill(client *api.Client) error {
	failed, limit := r.failure() != nil, r.closeLimit()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var options api.KillOptions
	if failed {
		options.WaitSecs = new(0.0)
	}
	killed := make(chan error, 1)
	go func() {
		_, err := client.Kill(ctx, r.topology.Name, options)
		killed <- err
	}()
	select {
	case err := <-killed:
		if err == nil || failed {
			return nil
		} else if ctx.Err() != nil {
			return fmt.Errorf("the workers were killed, because their tasks had not closed after %s", limit)
		}
		return fmt.Errorf("stop the topology: %w", err)
	case <-r.Signals:
		return errors.New("the workers were killed before their tasks had closed")
	}
}
