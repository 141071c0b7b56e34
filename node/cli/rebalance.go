package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func rebalanceCommand() *cli.Command {
	return &cli.Command{
		Name:      "rebalance",
		Usage:     "spread a topology over new workers, with any parallelism",
		ArgsUsage: "NAME",
		Flags: clientFlags(
			waitFlag(),
			&cli.IntFlag{Name: "num-workers", Aliases: []string{"n"}, DefaultText: "as it is", Usage: "run it on this many `WORKERS`"},
			&cli.StringSliceFlag{Name: "executor", Aliases: []string{"e"}, Usage: "set a parallelism, as `COMPONENT=N`; may be repeated"},
		),
		Action: withClient(rebalanceTopology),
	}
}

func rebalanceTopology(c *cli.Context, client *api.Client) error {
	wait, err := waitSecs(c)
	if err != nil {
		return err
	}
	options := api.RebalanceOptions{WaitSecs: wait, Workers: c.Int("num-workers"), Executors: map[string]int{}}
	if c.IsSet("num-workers") && options.Workers < 1 {
		return usageError{c.Command.Name, "-n must be at least 1"}
	}
	for _, setting := range c.StringSlice("executor") {
		component, count, _ := strings.Cut(setting, "=")
		if options.Executors[component], err = strconv.Atoi(count); err != nil {
			return usageError{c.Command.Name, fmt.Sprintf("-e %q: write it as COMPONENT=N", setting)}
		}
	}
	swapped, err := client.Rebalance(c.Context, c.Args().First(), options)
	if err == nil {
		printSwapped(c.App.Writer, swapped)
	}
	return err
}
