package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/internal/blackbox"
	"github.com/gale/gale/exec/internal/state"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuning"
	"github.com/gale/gale/transport/link"
	"github.com/gale/gale/transport/multiplex"
)

// Build makes a program's topology. The source is nil unless the program runs a topology file.
type Build func(source *conf.Source) (conf.Topology, task.Program, error)

// Launch returns what the process was launched for. A Go program may need that while it builds its topology, before Serve.
var Launch = sync.OnceValues(func() (control.Launch, error) {
	if !control.Launched() {
		return control.Launch{}, ErrNotLaunched
	}
	return control.ReadLaunch(os.Stdin)
})

// ErrNotLaunched means that something other than gale has started the process.
var ErrNotLaunched = errors.New("gale did not start this process")

// Serve does what the process was launched for.
func Serve(build Build) error {
	launch, err := Launch()
	if err != nil {
		return err
	}
	description, program, err := build(launch.Source)
	if err == nil {
		err = release(launch, program)
	}
	if launch.DescribeTo != "" {
		return describe(launch.DescribeTo, description, err)
	}
	if err != nil {
		return err
	}
	if err := sameWiring(&launch.Topology, &description); err != nil {
		return err
	}
	// Catching SIGINT, unlike ignoring it, leaves it working in a component's children.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go tuning.Run(ctx)
	go tuning.KeepWithin(ctx, launch.Memory, state.Mapped.Load)
	return runAll(ctx, launch, program)
}

func release(launch control.Launch, program task.Program) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second) // within the time that its node waits
	defer cancel()
	var errs []error
	for _, id := range launch.Release {
		if release := program.Components[id].Release; release != nil {
			errs = append(errs, release(ctx, launch.Topology.Name))
		}
	}
	return errors.Join(errs...)
}

func describe(path string, topology conf.Topology, buildErr error) error {
	answer := control.Description{Topology: topology}
	if buildErr != nil {
		answer = control.Description{Error: buildErr.Error()}
	}
	encoded, err := json.Marshal(answer)
	if err != nil {
		return fmt.Errorf("the topology's config must hold only what JSON can: %w", err)
	}
	return os.WriteFile(path, encoded, 0o600)
}

// sameWiring refuses a program that builds another graph here than it did when it was submitted.
// Streams' types, which inputs are kept in order, and a built-in's states and clock follow from the code. That may be newer than the description, which takes them over.
func sameWiring(submitted, built *conf.Topology) error {
	wiring := func(c *conf.Component) string {
		encoded, _ := json.Marshal([]any{c.Kind, c.Streams, c.Inputs}) // plain data always encodes
		return string(encoded)
	}
	for i := range submitted.Components {
		c := &submitted.Components[i]
		here := built.Component(c.ID)
		for s := 0; here != nil && s < min(len(c.Streams), len(here.Streams)); s++ {
			c.Streams[s].Types = here.Streams[s].Types
		}
		for in := 0; here != nil && in < min(len(c.Inputs), len(here.Inputs)); in++ {
			c.Inputs[in].InOrder = here.Inputs[in].InOrder
		}
		if here == nil || wiring(c) != wiring(here) {
			return fmt.Errorf("the program wires %q differently than when it was submitted: "+
				"a topology's shape must not depend on the machine or its environment", c.ID)
		}
		c.AddStates(here.States)
		c.EventTime, c.Revisions, c.Forwards = cmp.Or(here.EventTime, c.EventTime), here.Revisions, here.Forwards
	}
	return nil
}

func runAll(ctx context.Context, launch control.Launch, program task.Program) error {
	orphaned := func(err error) bool {
		if launch.Network == nil {
			return errors.Is(err, control.ErrUnreachable)
		}
		_, err = os.Stat(filepath.Dir(launch.Socket))
		return errors.Is(err, fs.ErrNotExist)
	}
	log := slog.New(newLogHandler(os.Stderr, launch.Source))
	var memory link.Memory
	var workers sync.WaitGroup
	errs := make([]error, len(launch.Workers))
	for i, id := range launch.Workers {
		config := Config{
			Topology: launch.Topology, Program: program, Worker: id, Node: launch.Node,
			Host: control.Dial(launch.Socket, launch.Run, id), Log: log,
		}
		if launch.Network == nil {
			config.Network = memory.Listen()
		} else if config.Network, errs[i] = listen(*launch.Network); errs[i] != nil {
			continue
		}
		workers.Go(func() {
			if launch.Network != nil {
				defer openBox(&config, launch)()
			}
			w := New(config)
			defer serveSocket(w, launch)()
			errs[i] = Run(ctx, w, orphaned)
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

// openBox gives a cluster's worker its black box, and returns how to close it. A worker can do without one.
func openBox(config *Config, launch control.Launch) (closeBox func()) {
	path := filepath.Join(filepath.Dir(launch.Socket), control.CrashFolder, fmt.Sprint(launch.Run, ".", config.Worker))
	executors := config.Topology.Executors()
	box, err := blackbox.Open(path, executors[len(executors)-1].First+1)
	if err != nil {
		config.Log.Warn("a tuple that crashes this worker will not be found", "cause", err)
		return func() {}
	}
	config.Box = box
	time.AfterFunc(blackbox.Steady, box.Forget)
	return func() { _ = box.Close() } // the node removes what is left
}

// serveSocket lets the node reach a worker, and returns how to stop serving. Answers that are ready still leave.
func serveSocket(w *Worker, launch control.Launch) (stop func()) {
	listener, err := control.Listen(control.WorkerSocket(launch.SocketDir, launch.Run, w.Flow.ID))
	if err != nil {
		w.Log.Warn("this worker cannot take requests", "cause", err)
		return func() {}
	}
	calls := new(multiplex.Server)
	server := &http.Server{Handler: control.WithInspection(control.WorkerHandler(w, calls), w)}
	go server.Serve(listener) //nolint:errcheck // it ends only by Shutdown
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // the node sends what is left to another worker
		calls.Shutdown(ctx)
	}
}

func listen(n control.Network) (link.Network, error) {
	var ports []int
	if n.PreferredPort != 0 {
		ports = append(ports, n.PreferredPort)
	}
	for port := n.FirstPort; port <= n.LastPort; port++ {
		ports = append(ports, port)
	}
	var last error
	for _, port := range ports {
		var socket net.PacketConn
		if socket, last = net.ListenPacket("udp", net.JoinHostPort(n.BindHost, strconv.Itoa(port))); last == nil {
			return link.ListenQUIC(socket.(*net.UDPConn), n.AdvertiseHost, n.Credentials)
		}
	}
	return nil, fmt.Errorf("no UDP port from %d to %d is free for a worker, so widen --worker-ports: %w", n.FirstPort, n.LastPort, last)
}
