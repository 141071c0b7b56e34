package cli

import (
	"fmt"
	"log/slog"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/internal/daemon"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name:  "recover",
		Usage: "bring back a cluster that has lost most of its voters for good, from this machine's stopped node",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Usage: "prepare this node to join a cluster that was recovered on another"},
			nodeDirFlag(),
		},
		Action: recoverCluster,
	}
}

func recoverCluster(c *cli.Context) error {
	w := c.App.Writer
	if c.Bool("follow") {
		err := daemon.Follow(nodeDir(c))
		if err == nil {
			fmt.Fprintln(w, "This node has left its cluster. Start it with --join and the address of the recovered node.")
		}
		return err
	}
	state, err := daemon.Recover(nodeDir(c), slog.New(slog.NewTextHandler(c.App.ErrWriter, nil)))
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "This node is now the only voter, with %s. Next:\n", counted(len(state.Kept), "topology name"))
	fmt.Fprintln(w, "  1. Start its `gale server`.")
	fmt.Fprintln(w, "  2. On each other node that is left: stop it, run `gale recover --follow`, and start it with --join and this node's address.")
	fmt.Fprintln(w, "  3. Run `gale remove` for each node that is gone.")
	return nil
}
