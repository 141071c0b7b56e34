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
		Flags:     clientFlags(),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			vacated, err := client.Remove(c.Context, c.Args().First())
			if err == nil {
				fmt.Fprintf(c.App.Writer, "Node %s is removed. Its machine can join again with an empty data folder.\n", vacated.Node)
				printVacated(c.App.Writer, vacated)
			}
			return err
		}),
	}
}
