package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func setCommand() *cli.Command {
	return &cli.Command{
		Name:        "set",
		Usage:       "turn a knob of a running topology",
		ArgsUsage:   "NAME KEY VALUE",
		Description: "The value is kept across restarts. Put -- before one that starts with a dash.",
		Flags:       clientFlags(),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			knob := api.Knob{Key: c.Args().Get(1), Value: c.Args().Get(2)}
			err := client.Set(c.Context, c.Args().First(), knob)
			if err == nil {
				fmt.Fprintf(c.App.Writer, "%s is %q.\n", knob.Key, knob.Value)
			}
			return err
		}),
	}
}
