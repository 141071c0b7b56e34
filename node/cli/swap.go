package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func swapCommand() *cli.Command {
	return &cli.Command{
		Name:      "swap",
		Usage:     "replace a running topology with a new version, once that is ready",
		ArgsUsage: "NAME " + topologyUsage,
		Flags: clientFlags(append(topologyFlags(),
			waitFlag(),
			dropPositionsFlag(),
			keepPositionsFlag(),
			dropStateFlag(),
			noTrialFlag(),
		)...),
		Action: withClient(swapTopology),
	}
}

func dropPositionsFlag() cli.Flag {
	return &cli.BoolFlag{Name: "drop-positions", Usage: "discard the positions of spouts that the new version does not have, or whose start it changes"}
}

func keepPositionsFlag() cli.Flag {
	return &cli.BoolFlag{Name: "keep-positions", Usage: "let a spout whose start has changed go on from where it is"}
}

func noTrialFlag() cli.Flag {
	return &cli.BoolFlag{Name: "no-trial", Usage: "keep the new version even if it crashes, or fails nearly all of its first tuples"}
}

func swapTopology(c *cli.Context, client *api.Client) error {
	name := c.Args().First()
	wait, err := waitSecs(c)
	if err != nil {
		return err
	}
	return withVersion(c, client, name, func(ctx context.Context, version api.Version) error {
		swapped, err := client.Swap(ctx, name, api.SwapOptions{
			Version: version, WaitSecs: wait, DropPositions: c.Bool("drop-positions"), DropState: c.Bool("drop-state"), NoTrial: c.Bool("no-trial"),
			KeepPositions: c.Bool("keep-positions"),
		})
		if err == nil {
			printSwapped(c.App.Writer, swapped)
			printEarlierState(c.App.Writer, name, swapped.Savepoint)
			printWarnings(c, swapped.Warnings)
		}
		return err
	})
}

func printSwapped(w io.Writer, swapped api.Swapped) {
	s := swapped.Status
	fmt.Fprintf(w, "%s is %s on %s. Guarantee: %s.\n", s.Name, s.Status, counted(len(s.Workers), "new worker"), guaranteeOf(s))
	printVersion(w, s)
	printOutsideGuarantee(w, s)
	if swapped.Drained {
		fmt.Fprintln(w, "The old workers stopped with no tuple left in flight.")
	} else {
		fmt.Fprintln(w, "The wait ran out, so tuples may have been in flight; spouts that replay send them again.")
	}
	printTrial(w, swapped.Trial)
	if len(swapped.Restarted) > 0 {
		fmt.Fprintf(w, "These read from their new start: %s.\n", listed(swapped.Restarted))
	}
	if len(swapped.LostMemory) > 0 {
		fmt.Fprintf(w, "These start without what they held in memory: %s.\n", listed(swapped.LostMemory))
	}
	if len(swapped.KeptState) > 0 {
		fmt.Fprintf(w, "These keep all their managed state, and only what they may hold outside it starts anew: %s.\n", listed(swapped.KeptState))
	}
	for _, note := range slices.Concat(swapped.ByHand, swapped.Uncovered) {
		fmt.Fprintln(w, conf.Printable(note))
	}
	printLocations(w, s)
}

func printTrial(w io.Writer, result *conf.TrialResult) {
	switch {
	case result == nil:
		return
	case result.Tuples == 0:
		fmt.Fprint(w, "There was no trial, since no tuple came.")
	default:
		fmt.Fprintf(w, "It passed its trial on its first %s.", counted(int(result.Tuples), "tuple"))
	}
	if len(result.Untried) > 0 && result.Tuples > 0 {
		fmt.Fprintf(w, " These finished none in that time, and so are untried: %s.", listed(result.Untried))
	}
	if len(result.Excused) > 0 {
		fmt.Fprintf(w, " These are failing, but so was the old version: %s.", listed(result.Excused))
	}
	fmt.Fprintln(w)
}
