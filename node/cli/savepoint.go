package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func savepointCommand() *cli.Command {
	return &cli.Command{
		Name:      "savepoint",
		Usage:     "keep a topology's state and positions as of now, with no pause",
		ArgsUsage: "NAME LABEL",
		Flags:     clientFlags(&cli.BoolFlag{Name: "delete", Usage: "delete the savepoint with that label"}),
		Action:    withClient(savepoint),
	}
}

func savepoint(c *cli.Context, client *api.Client) error {
	name, label := c.Args().Get(0), c.Args().Get(1)
	if c.Bool("delete") {
		if err := client.DeleteSavepoint(c.Context, name, label); err != nil {
			return err
		}
		fmt.Fprintf(c.App.Writer, "Deleted savepoint %s of %s.\n", label, name)
		return nil
	}
	if _, err := client.Savepoint(c.Context, name, label); err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "Saved %s as %s; `gale rewind %[1]s --to %[2]s` goes back to it.\n", name, label)
	return nil
}
