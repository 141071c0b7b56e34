package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func removeCommand() *cli.Command {
	return &cli.Command{
		Name:      "remove",
		Usage:     "take a dead or drained node out of the cluster for good",
		ArgsUsage: "NODE",
		Flags:     clientFlags(&cli.BoolFlag{Name: "drop-state", Usage: "remove a dead node even if it has state that no live one has"}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			vacated, err := client.Remove(c.Context, c.Args().First(), api.RemoveOptions{DropState: c.Bool("drop-state")})
			if err == nil {
				fmt.Fprintf(c.App.Writer, "Node %s is removed. Its machine can join again with an empty data folder.\n", vacated.Node)
				printVacated(c.App.Writer, vacated)
				printWarnings(c, vacated.Warnings)
			}
			return err
		}),
	}
}
