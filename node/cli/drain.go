package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func drainCommand() *cli.Command {
	return &cli.Command{
		Name:      "drain",
		Usage:     "move a node's tasks to the others, and give it no more",
		ArgsUsage: "NODE",
		Flags:     clientFlags(&cli.BoolFlag{Name: "undo", Usage: "put the node back into service"}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			vacated, err := client.Drain(c.Context, c.Args().First(), api.DrainOptions{Undo: c.Bool("undo")})
			switch {
			case err != nil:
			case c.Bool("undo"):
				fmt.Fprintf(c.App.Writer, "Node %s is back in service.\n", vacated.Node)
			default:
				fmt.Fprintf(c.App.Writer, "Node %s is drained; `gale drain %[1]s --undo` puts it back.\n", vacated.Node)
				printVacated(c.App.Writer, vacated)
			}
			return err
		}),
	}
}

func printVacated(w io.Writer, v api.Vacated) {
	for _, name := range slices.Sorted(maps.Keys(v.LostMemory)) {
		fmt.Fprintf(w, "In %s, tasks of these start without what they held in memory: %s.\n", name, listed(v.LostMemory[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(v.Staying)) {
		fmt.Fprintf(w, "In %s, tasks of these are pinned to it, and run on: %s. See `gale status %[1]s`.\n", name, listed(v.Staying[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(v.Waiting)) {
		fmt.Fprintf(w, "In %s, tasks of these have nowhere to run, and wait: %s. See `gale status %[1]s`.\n", name, listed(v.Waiting[name]))
	}
}
