package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func killCommand() *cli.Command {
	return &cli.Command{
		Name:      "kill",
		Usage:     "finish a topology's tuples in flight, and stop it",
		ArgsUsage: "NAME",
		Flags: clientFlags(
			waitFlag(),
			&cli.BoolFlag{Name: "purge", Usage: "discard its positions, state, savepoints and rejected tuples, even if it is not running"},
		),
		Action: withClient(killTopology),
	}
}

func killTopology(c *cli.Context, client *api.Client) error {
	wait, err := waitSecs(c)
	if err != nil {
		return err
	}
	name, options := c.Args().First(), api.KillOptions{WaitSecs: wait, Purge: c.Bool("purge")}
	killed, err := client.Kill(c.Context, name, options)
	if err != nil {
		return err
	}
	w := c.App.Writer
	switch {
	case !killed.WasRunning:
		fmt.Fprintf(w, "%s was not running.\n", name)
	case killed.Drained:
		fmt.Fprintf(w, "%s has stopped, with no tuple left in flight.\n", name)
	default:
		fmt.Fprintf(w, "%s has stopped. The wait ran out, so tuples may have been in flight; its positions do not pass them.\n", name)
	}
	for _, node := range killed.Unreached {
		printWarnings(c, []string{fmt.Sprintf("node %s does not answer; a worker that is alive there stops when its daemon returns", node)})
	}
	printWarnings(c, killed.Warnings)
	if options.Purge {
		fmt.Fprintln(w, "Its positions, state and rejected tuples are discarded, with any savepoints.")
	} else {
		fmt.Fprintf(w, "Its positions, state and rejected tuples are kept for the next submit; `gale kill %s --purge` discards them.\n", name)
	}
	return nil
}
