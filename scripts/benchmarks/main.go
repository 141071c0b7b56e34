//go:build linux

// Benchmarks is the driver behind scripts/bench. It runs on Linux, from the root of the repository.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
)

func main() {
	log.SetFlags(0)
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	app := &cli.App{
		Name: "bench", Usage: "measure gale beside a plain loop, Storm and Flink", HideHelpCommand: true,
		UsageText: "scripts/bench [options] [WORKLOAD...]\n\nWorkloads: " + strings.Join(names, ", "),
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.BoolFlag{Name: "no-peers", Usage: "leave out Storm and Flink, which need a JDK 17 and Maven"},
			&cli.IntFlag{Name: "rounds", Value: 5},
			&cli.IntFlag{Name: "seconds", Value: 10, Usage: "the measured part of a round"},
			&cli.StringFlag{Name: "only", Usage: "run only the contestants whose names hold this `TEXT`"},
			&cli.StringSliceFlag{Name: "jvm", Usage: "a further `OPTION` for the peers, such as -Dtopology.max.spout.pending=500"},
			&cli.StringFlag{Name: behindLinkFlag, Hidden: true},
		},
		Action: run,
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := app.RunContext(ctx, optionsFirst(os.Args, names))
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func optionsFirst(args, workloads []string) []string {
	var options, names []string
	for i, arg := range args {
		if slices.Contains(workloads, arg) && args[i-1] != "--only" {
			names = append(names, arg)
		} else {
			options = append(options, arg)
		}
	}
	return append(options, names...)
}

func run(c *cli.Context) error {
	if c.Int("rounds") < 1 || c.Int("seconds") < 1 {
		return errors.New("--rounds and --seconds must be at least 1")
	}
	b, err := newBench(c.Context, c.Int("seconds"), c.StringSlice("jvm"))
	if err != nil {
		return err
	}
	if name := c.String(behindLinkFlag); name != "" {
		return b.runBehindLink(name)
	}
	chosen, err := choose(c.Args().Slice())
	if err != nil {
		return err
	}
	var entrants []*contestant
	for _, w := range chosen {
		for _, entrant := range w.contestants() {
			if !slices.Contains(entrants, entrant) && strings.Contains(entrant.name, c.String("only")) && (entrant.peer == "" || !c.Bool("no-peers")) {
				entrants = append(entrants, entrant)
			}
		}
	}
	if err := b.build(); err != nil {
		return err
	}
	defer b.removeFiles()
	results := b.alternate(entrants, c.Int("rounds"))
	if err := c.Err(); err != nil {
		return err
	}
	if err := report(chosen, results, c.Bool("json")); err != nil {
		return err
	}
	return results.voided()
}

func choose(names []string) ([]workload, error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return w.onRequest }), nil
	}
	var chosen []workload
	for _, name := range names {
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no workload %q; --help lists them", name)
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}
