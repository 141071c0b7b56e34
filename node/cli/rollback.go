package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name:      "rollback",
		Usage:     "go back to an earlier version's code and config, with today's state and positions",
		ArgsUsage: "NAME",
		Flags: clientFlags(append([]cli.Flag{
			&cli.IntFlag{Name: "to", DefaultText: "the last that ran before this one", Usage: "go back to this `VERSION` of its history"},
		}, deployFlags()...)...),
		Action: withClient(rollBack),
	}
}

func rollBack(c *cli.Context, client *api.Client) error {
	to := c.Int("to")
	if c.IsSet("to") && to < 1 {
		return usageError{c.Command.Name, "--to needs a version's number, and those count from 1"}
	}
	return deploy(c, func(options api.DeployOptions) (api.Deployed, error) {
		deployed, err := client.Rollback(c.Context, c.Args().First(), api.RollbackOptions{To: to, DeployOptions: options})
		to = deployed.RollsBackTo // what was planned holds, even if another rollback comes first
		return deployed, err
	})
}
