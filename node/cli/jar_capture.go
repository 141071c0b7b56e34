package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/local"
	"github.com/gale/gale/node/internal/program"
	"github.com/gale/gale/node/internal/stormapi"
)

// defaultTTL is how long `storm local` runs on after main has returned, in seconds.
const defaultTTL = 20

var errNoCluster = errors.New("the program runs without a cluster, so it can only submit one topology, list it, call its functions and kill it")

// capture stands in for a cluster, so that a command can take the topology that a jar's main submits.
type capture struct {
	command *cli.Context
	options program.Options
	loaded  chan *program.Program
	// running is closed once the submit may return, and client is then set if the topology takes calls.
	running chan struct{}
	client  *api.Client
	status  atomic.Pointer[api.Status]
	killed  chan struct{}
	// ended is closed when main has, with failure set if it failed.
	ended   chan struct{}
	failure error
	cancel  context.CancelFunc
}

// captureJar runs the command's main class until it submits a topology. The caller stops the capture.
func captureJar(ctx context.Context, c *cli.Context, options program.Options) (*capture, *program.Program, error) {
	cp := &capture{command: c, options: options, loaded: make(chan *program.Program, 1), running: make(chan struct{}), killed: make(chan struct{}, 1), ended: make(chan struct{})}
	ctx, cp.cancel = context.WithCancel(ctx)
	go func() {
		defer close(cp.ended)
		cp.failure = runMain(ctx, c, cp)
	}()
	select {
	case p := <-cp.loaded:
		return cp, p, nil
	case <-cp.ended:
		cp.cancel()
		return nil, nil, cmp.Or(cp.failure, errors.New("the program has ended without submitting a topology"))
	}
}

func (cp *capture) stop() {
	cp.cancel()
	<-cp.ended
}

// accompany lets main go on beside a local run. That ends when main kills the topology, fails, or has been over for the time to live.
func (cp *capture) accompany(options *local.Options, ttl time.Duration) {
	if listening := options.Listening; listening != nil {
		options.Listening = func(dir string) (err error) {
			defer close(cp.running)
			cp.client, err = api.NewClient(options.Bind, options.Token.Reveal())
			return errors.Join(err, listening(dir))
		}
	} else {
		close(cp.running)
	}
	left := make(chan time.Duration, 1)
	options.TimeToLive = left
	go func() {
		select {
		case <-cp.killed:
			left <- 0
		case <-cp.ended:
			if cp.failure != nil {
				ttl = 0
			}
			left <- ttl
		}
	}()
}

// outcome is main's failure, if it has ended with one.
func (cp *capture) outcome() error {
	select {
	case <-cp.ended:
		return cp.failure
	case <-time.After(time.Second): // for what it does after a kill
	}
	return nil
}

func (cp *capture) SubmitJar(ctx context.Context, s stormapi.Submission) error {
	if !cp.status.CompareAndSwap(nil, &api.Status{Name: s.Name, Status: "active", Submitted: time.Now()}) {
		return errNoCluster
	}
	p, err := loadSubmission(ctx, cp.command, s, cp.options)
	if err != nil {
		return err
	}
	cp.loaded <- p
	select {
	case <-cp.running:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (cp *capture) List(context.Context) ([]api.Status, error) {
	if status := cp.status.Load(); status != nil && status.Status != "" {
		return []api.Status{*status}, nil
	}
	return nil, nil
}

func (cp *capture) Kill(_ context.Context, name string, _ api.KillOptions) (api.Killed, error) {
	if status := cp.status.Load(); status == nil || status.Name != name || !cp.status.CompareAndSwap(status, new(api.Status)) {
		return api.Killed{}, &api.Error{StatusCode: http.StatusNotFound, Message: fmt.Sprintf("no topology named %q is running", name)}
	}
	cp.killed <- struct{}{}
	return api.Killed{WasRunning: true}, nil
}

func (cp *capture) Call(ctx context.Context, function, args string) (string, error) {
	select {
	case <-cp.running:
		if cp.client != nil {
			return cp.client.Call(ctx, function, args)
		}
	default:
	}
	return "", fmt.Errorf("no running topology serves the function %q", function)
}

func (*capture) Nodes(context.Context) ([]api.Node, error) { return nil, nil }

func (*capture) Component(context.Context, string, string, api.View) (api.ComponentDetail, error) {
	return api.ComponentDetail{}, errNoCluster
}

func (*capture) Activate(context.Context, string) (api.Switched, error) {
	return api.Switched{}, errNoCluster
}

func (*capture) Deactivate(context.Context, string) (api.Switched, error) {
	return api.Switched{}, errNoCluster
}

func (*capture) Rebalance(context.Context, string, api.RebalanceOptions) (api.Swapped, error) {
	return api.Swapped{}, errNoCluster
}
