package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func activateCommand() *cli.Command {
	return switchCommand("activate", "let a topology's spouts emit", "active", (*api.Client).Activate)
}

func deactivateCommand() *cli.Command {
	return switchCommand("deactivate", "hold a topology's spouts back; tuples in flight go on", "inactive", (*api.Client).Deactivate)
}

func switchCommand(name, usage, outcome string, call func(*api.Client, context.Context, string) (api.Switched, error)) *cli.Command {
	return &cli.Command{
		Name:      name,
		Usage:     usage,
		ArgsUsage: "NAME",
		Flags:     clientFlags(),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			topology := c.Args().First()
			switched, err := call(client, c.Context, topology)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.App.Writer, "%s is %s.\n", topology, outcome)
			for _, worker := range switched.Pending {
				printWarnings(c, []string{fmt.Sprintf("worker %d has not confirmed it, and follows when it can; see `gale status %s`", worker, topology)})
			}
			return nil
		}),
	}
}
