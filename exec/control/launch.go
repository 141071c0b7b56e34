package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
)

// Protocol is the version of all that this package carries.
const Protocol = 1

// launchVariable tells a program that a Launch waits on its standard input.
// The launch holds keys, so it stays out of the environment, which children inherit.
const launchVariable = "GALE_LAUNCH"

// describeLimit is how long a program may take to describe itself.
const describeLimit = 30 * time.Second

// Launch tells a worker program what to do: describe its topology, or run workers.
type Launch struct {
	Protocol int `json:"protocol"`
	// Source is set when the program is gale itself, running a topology file.
	Source *conf.Source `json:"source,omitempty"`
	// DescribeTo, when set, asks only for a description in that file.
	DescribeTo string `json:"describe_to,omitempty"`
	// Release, with DescribeTo, first has these components of Topology give up what they hold.
	Release []string `json:"release,omitempty"`

	// Topology is the description as submitted. Its name, config and parallelism overrule the program's.
	Topology conf.Topology `json:"topology,omitzero"`
	// Run identifies this submission of the topology.
	Run string `json:"run,omitempty"`
	// Node is the id of the node. It is LocalNode in local mode.
	Node string `json:"node,omitempty"`
	// Socket is the absolute path of the node's Unix socket. A worker exits if its folder is removed.
	Socket string `json:"socket,omitempty"`
	// SocketDir is the private folder in which each worker opens its WorkerSocket.
	SocketDir string `json:"doors,omitempty"`
	// Workers lists the workers that the process runs: one on a cluster, all of them in local mode.
	Workers []int `json:"workers,omitempty"`
	// Kept means that a run in local mode has a data folder.
	Kept bool `json:"kept,omitempty"`
	// Memory is the bytes beyond which the process and its children are killed, or 0.
	Memory int64 `json:"memory,omitempty"`
	// Network is nil in local mode: workers link in memory, and exit when their host is gone.
	Network *Network `json:"network,omitempty"`
}

// CrashFolder lies beside the socket. It is where each worker keeps a file named RUN.WORKER for its next start.
// The node removes those of workers that it will not start again.
const CrashFolder = "crashes"

// LocalNode is the id of local mode's only node.
const LocalNode = "local"

// Network says where a worker listens for tuples.
type Network struct {
	BindHost      string `json:"bind_host"`
	AdvertiseHost string `json:"advertise_host"`
	// The worker takes PreferredPort if it is set and free, else the first free port of the range.
	PreferredPort int              `json:"preferred_port,omitempty"`
	FirstPort     int              `json:"first_port"`
	LastPort      int              `json:"last_port"`
	Credentials   conf.Credentials `json:"credentials"`
}

// Command prepares a worker program to be started with launch. The caller sets its folder, which is
// where relative data paths lead, and its output. The program does not inherit the cluster token.
// It ignores SIGINT, which a terminal sends to it too, and takes SIGTERM as an order to stop.
func Command(ctx context.Context, program string, args []string, launch Launch) (*exec.Cmd, error) {
	launch.Protocol = Protocol
	encoded, err := json.Marshal(launch)
	if err != nil {
		return nil, fmt.Errorf("encode the worker's launch: %w", err)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = bytes.NewReader(encoded)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_TOKEN=") })
	cmd.Env = append(cmd.Env, launchVariable+"=1")
	return cmd, nil
}

// Launched reports whether gale started this process as a worker program.
func Launched() bool { return os.Getenv(launchVariable) != "" }

// ReadLaunch reads the launch of a process for which Launched is true.
func ReadLaunch(stdin io.Reader) (Launch, error) {
	var launch Launch
	if err := json.NewDecoder(stdin).Decode(&launch); err != nil {
		return launch, fmt.Errorf("read the worker's launch: %w", err)
	}
	if launch.Protocol != Protocol {
		return launch, fmt.Errorf("gale speaks worker protocol %d and this program speaks %d: build it with the same version of gale",
			launch.Protocol, Protocol)
	}
	return launch, os.Unsetenv(launchVariable)
}

// Description is a worker program's answer to DescribeTo.
type Description struct {
	Topology conf.Topology `json:"topology"`
	// Error says why the topology cannot be built.
	Error string `json:"error,omitempty"`
}

// Describe asks a worker program for its topology.
func Describe(ctx context.Context, program string, args []string, source *conf.Source) (conf.Topology, error) {
	return Ask(ctx, program, args, "", Launch{Source: source})
}

// Ask starts a worker program in a folder, for a launch that runs no workers, and returns its description.
func Ask(ctx context.Context, program string, args []string, folder string, launch Launch) (conf.Topology, error) {
	dir, err := os.MkdirTemp("", "gale-describe-")
	if err != nil {
		return conf.Topology{}, err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, describeLimit)
	defer cancel()

	launch.DescribeTo = filepath.Join(dir, "description.json")
	cmd, err := Command(ctx, program, args, launch)
	if err != nil {
		return conf.Topology{}, err
	}
	cmd.Dir, cmd.WaitDelay = folder, time.Second
	output, runErr := cmd.CombinedOutput()
	encoded, err := os.ReadFile(launch.DescribeTo)
	if err != nil {
		if runErr == nil {
			runErr = errors.New("its main must call topology.Main")
		} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			runErr = fmt.Errorf("it did not call topology.Main within %s", describeLimit)
		}
		return conf.Topology{}, fmt.Errorf("the program did not describe a topology: %w\n%s", runErr, bytes.TrimSpace(output))
	}
	var description Description
	if err := json.Unmarshal(encoded, &description); err != nil {
		return conf.Topology{}, fmt.Errorf("read the program's description: %w", err)
	}
	if description.Error != "" {
		return conf.Topology{}, errors.New(description.Error)
	}
	return description.Topology, nil
}
