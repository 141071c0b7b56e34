package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "submit a topology, swap to it, or do nothing if it runs already",
		ArgsUsage: topologyUsage,
		Flags:     clientFlags(slices.Concat(topologyFlags(), []cli.Flag{nameFlag()}, deployFlags())...),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			return withVersion(c, client, c.String("name"), func(ctx context.Context, version api.Version) error {
				return deploy(c, func(options api.DeployOptions) (api.Deployed, error) {
					return client.Apply(ctx, version.Topology.Name, api.ApplyOptions{Version: version, DeployOptions: options})
				})
			})
		}),
	}
}

// deployFlags returns the flags that deploy reads.
func deployFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "dry-run", Usage: "only say what would change"},
		&cli.BoolFlag{Name: "inactive", Usage: "if it has to be submitted, start it with its spouts held back"},
		waitFlag(), dropPositionsFlag(), keepPositionsFlag(), dropStateFlag(), noTrialFlag(), jsonFlag(),
	}
}

// deploy prints a request's plan, and then has it carried out. As JSON it prints only the last answer.
func deploy(c *cli.Context, request func(api.DeployOptions) (api.Deployed, error)) error {
	wait, err := waitSecs(c)
	if err != nil {
		return err
	}
	options := api.DeployOptions{
		DryRun: true, WaitSecs: wait, DropPositions: c.Bool("drop-positions"), DropState: c.Bool("drop-state"), Inactive: c.Bool("inactive"),
		NoTrial: c.Bool("no-trial"), KeepPositions: c.Bool("keep-positions"),
	}
	planned, err := request(options)
	if err != nil {
		return err
	}
	w := c.App.Writer
	if !c.Bool("json") {
		printPlan(w, planned.Plan)
	}
	result := planned
	if !c.Bool("dry-run") && planned.Refusal == "" {
		options.DryRun = false
		if result, err = request(options); err != nil {
			return err
		}
	}
	if result.Swapped != nil {
		printWarnings(c, result.Swapped.Warnings)
	}
	if err := show(c, result, func(w io.Writer, result api.Deployed) { printDeployed(w, planned.Plan, result) }); err != nil || result.Refusal == "" {
		return err
	}
	return errors.New(result.Refusal)
}

func printPlan(w io.Writer, p api.Plan) {
	version := fmt.Sprintf("version %d (%s)", p.Version, shortHash(p.Hash))
	if p.RollsBackTo > 0 && p.RollsBackTo != p.Version {
		version += fmt.Sprintf(", the same as version %d", p.RollsBackTo)
	}
	switch p.Action {
	case api.ActionNone:
		fmt.Fprintf(w, "%s is unchanged: it already runs %s.\n", p.Name, version)
	case api.ActionSubmit:
		fmt.Fprintf(w, "%s is not running. Plan: submit %s.\n", p.Name, version)
	default:
		fmt.Fprintf(w, "%s runs version %d. Plan: swap to %s.\n", p.Name, p.From, version)
	}
	for _, line := range slices.Concat(p.Changes, p.State, p.ByHand) {
		fmt.Fprintln(w, " ", conf.Printable(line))
	}
	if p.Inactive {
		fmt.Fprintf(w, "  It stays inactive until `gale activate %s`.\n", p.Name)
	}
}

func printDeployed(w io.Writer, planned api.Plan, d api.Deployed) {
	if d.Action != planned.Action || d.From != planned.From {
		fmt.Fprintln(w, "Another command came first.")
		printPlan(w, d.Plan)
	}
	switch {
	case d.Action == api.ActionNone || d.Refusal != "":
	case d.Status == nil:
		fmt.Fprintln(w, "This is a dry run, so nothing was done.")
	case d.Swapped == nil:
		printSubmitted(w, *d.Status)
	default:
		d.Swapped.Uncovered = nil // the plan has said it
		printSwapped(w, *d.Swapped)
		printEarlierState(w, d.Name, d.Swapped.Savepoint)
	}
}

func shortHash(hash string) string { return fmt.Sprintf("%.12s", hash) }
