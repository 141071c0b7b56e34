package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/internal/daemon"
	"github.com/gale/gale/node/internal/local"
	"github.com/gale/gale/node/internal/program"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a topology on this machine until its input ends",
		ArgsUsage: topologyUsage,
		Description: "TOPOLOGY is a YAML file, a streamparse topologies/NAME.py, a jar and its main class, a Go package's folder or a built program.\n" +
			"Ctrl-C finishes the tuples in flight and stops; a second one stops at once.",
		Flags: append(slices.Concat(topologyFlags(), selectionFlags()),
			&cli.StringFlag{Name: "data-dir", Usage: "keep positions, state and rejected tuples in `FOLDER`, and carry on from those there"},
			&cli.BoolFlag{Name: "resend", Usage: "send the rejected tuples in --data-dir through again, and remove those that are done"},
			dropStateFlag(), dropPositionsFlag(), keepPositionsFlag(),
			&cli.StringFlag{Name: "memory", DefaultText: "the machine's or container's", Usage: "fit the caches of state to a `SIZE` of memory"},
			&cli.BoolFlag{Name: "ui", Usage: "serve the UI while it runs, and print a link that signs in"},
			&cli.IntFlag{Name: "nodes", DefaultText: "none", Usage: "run on a cluster of `N` real nodes on this machine, which is gone afterwards"},
			&cli.StringFlag{Name: "bind", DefaultText: daemon.DefaultBind + ", if the topology takes any", Usage: "take requests on `HOST:PORT`"},
			&cli.Float64Flag{Name: "local-ttl", Value: defaultTTL, Usage: "end a jar's topology `SECS` after its main has returned"},
			&cli.StringFlag{Name: local.PartFlag, Hidden: true}),
		Action: runLocally,
	}
}

func runLocally(c *cli.Context) error {
	switch nodes := c.Int("nodes"); {
	case c.IsSet(local.PartFlag):
		return local.RunPart(c.String(local.PartFlag), c.Args().First())
	case c.IsSet("nodes") && (nodes < 1 || nodes > local.MaxNodes):
		return usageError{c.Command.Name, fmt.Sprintf("--nodes is %d, but must be from 1 to %d", nodes, local.MaxNodes)}
	case c.Bool("resend") && c.String("data-dir") == "":
		return usageError{c.Command.Name, "--resend needs the --data-dir of the run that rejected the tuples"}
	case !c.Bool("resend") && slices.ContainsFunc([]string{"id", "cause", "group", "search"}, c.IsSet):
		return usageError{c.Command.Name, "--id, --group, --search and --cause go only with --resend"}
	}
	selection, err := selectionOf(c)
	if err != nil {
		return err
	}
	memory, err := daemon.ParseMemory(c.String("memory"))
	if err != nil {
		return usageError{c.Command.Name, "--memory " + err.Error()}
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	var p *program.Program
	var main *capture
	if !program.IsJar(c.Args().First()) {
		p, err = loadTopology(c, program.Options{})
	} else if main, p, err = captureJar(c.Context, c, program.Options{}); err == nil {
		defer main.stop()
	}
	if err != nil {
		return err
	}
	defer p.Close()

	options := local.Options{DataDir: c.String("data-dir"), Resend: c.Bool("resend"), Nodes: c.Int("nodes"), DropState: c.Bool("drop-state"),
		DropPositions: c.Bool("drop-positions"), KeepPositions: c.Bool("keep-positions"),
		Selection: selection, Memory: memory, Stdout: c.App.Writer, Stderr: c.App.ErrWriter, Signals: signals}
	line := &progressLine{terminal: c.App.ErrWriter}
	if isTerminal(c.App.ErrWriter) {
		options.Progress, options.Stdout, options.Stderr = line.show, line.above(options.Stdout), line.above(options.Stderr)
	}
	if err := setGateway(c, &p.Topology, &options); err != nil {
		return err
	}
	if main != nil {
		main.accompany(&options, time.Duration(c.Float64("local-ttl")*float64(time.Second)))
	}
	summary, err := local.Run(p, options)
	if line.erase(); main != nil && err == nil {
		err = main.outcome()
	}
	if summary.Started {
		printRunSummary(c.App.ErrWriter, p.Topology.Name, summary, p.Conceal)
		if options.Resend {
			fmt.Fprintln(c.App.ErrWriter)
			printResent(c.App.ErrWriter, summary.Resent)
		}
	}
	return err
}
