package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/program"
	"github.com/gale/gale/node/internal/stormapi"
)

func jarCommand() *cli.Command {
	return &cli.Command{
		Name:        "jar",
		Usage:       "run the main class of a Storm jar, as `storm jar` does",
		ArgsUsage:   "JAR " + programArgsUsage,
		UsageText:   "gale jar [FLAGS] JAR CLASS [ARGS...]",
		Description: "All that follows the class is the program's. Storm's libraries come from --jars, the jar itself or STORM_HOME.",
		Flags:       clientFlags(configurationFlag(), jarsFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
			defer stop()
			return runMain(ctx, c, stormCluster{client, c})
		}),
	}
}

func jarsFlag() cli.Flag {
	return &cli.StringFlag{Name: "jars", Usage: "add the jars `A,B` to a Java topology's; each may also be a folder of jars"}
}

func librariesOf(c *cli.Context) []string {
	return strings.FieldsFunc(c.String("jars"), func(r rune) bool { return r == ',' })
}

// stormCluster is a cluster as Storm's clients see it.
type stormCluster struct {
	*api.Client
	command *cli.Context
}

func (s stormCluster) SubmitJar(ctx context.Context, submission stormapi.Submission) error {
	p, err := loadSubmission(ctx, s.command, submission, program.Options{})
	if err != nil {
		return err
	}
	defer p.Close()
	version := api.Version{Topology: p.Topology}
	if _, _, err := uploadFolder(ctx, s.Client, p, &version); err != nil {
		return err
	}
	status, err := s.Submit(ctx, api.Submission{Version: version, Inactive: submission.Inactive})
	if err == nil {
		printSubmitted(s.command.App.ErrWriter, status) // standard output is the program's
	}
	return err
}

// reportersKey names the classes to which Storm sends metrics of the newer kind.
const reportersKey = "topology.metrics.reporters"

func loadSubmission(ctx context.Context, c *cli.Context, s stormapi.Submission, options program.Options) (*program.Program, error) {
	if given, ok := c.Generic("c").(configFlag); ok {
		options.Config = conf.Config(given)
	}
	p, err := program.LoadSubmitted(ctx, program.Submitted{Name: s.Name, Jar: s.Jar, Config: s.Config, Topology: s.Topology, Libraries: librariesOf(c)}, options)
	if err == nil && p.Topology.Config[reportersKey] != nil && fmt.Sprint(p.Topology.Config[reportersKey]) != "[]" {
		printWarnings(c, []string{"gale runs none of the classes in " + reportersKey + "; the topology's metrics are in `gale status` and /metrics"})
	}
	return p, err
}

// runMain runs the command's jar and class against a Nimbus and a DRPC server of their own, which last as long as it does.
func runMain(ctx context.Context, c *cli.Context, cluster stormapi.Cluster) error {
	args, _ := c.Context.Value(programArgsKey{}).([]string)
	jar := c.Args().Get(c.NArg() - 1)
	if _, err := os.Stat(jar); err != nil {
		return err
	} else if len(args) == 0 {
		return usageError{c.Command.Name, fmt.Sprintf("name the main class after %s", jar)}
	}
	listener, err := stormapi.Listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	server := newStormServer(c, cluster)
	serving, stop := context.WithCancel(ctx)
	var served sync.WaitGroup
	served.Go(func() { server.Serve(serving, listener) })

	port, here := listener.Addr().(*net.TCPAddr).Port, []string{"127.0.0.1"}
	config := conf.Config(c.Generic("c").(configFlag)).With(conf.Config{"nimbus.seeds": here, "nimbus.thrift.port": port, "drpc.servers": here, "drpc.port": port})
	err = program.Main{Jar: jar, Class: args[0], Args: args[1:], Libraries: librariesOf(c), Config: config,
		Stdin: os.Stdin, Stdout: c.App.Writer, Stderr: c.App.ErrWriter}.Run(ctx)
	stop()
	if served.Wait(); err == nil && server.Calls.Load() == 0 {
		err = fmt.Errorf("%s has ended without submitting a topology; its main must call StormSubmitter.submitTopology", args[0])
	}
	return errors.Join(err, server.Close())
}

func newStormServer(c *cli.Context, cluster stormapi.Cluster) *stormapi.Server {
	return &stormapi.Server{Cluster: cluster, Warn: func(err error) { fmt.Fprintln(c.App.ErrWriter, "gale:", err) }}
}
