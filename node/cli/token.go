package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/internal/daemon"
	"github.com/gale/gale/transport"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "print the cluster's token, which lets its holder run code on every node",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "new", Usage: "make a token for a cluster that does not exist yet, to give its nodes as " + tokenVariable},
			nodeDirFlag(),
		},
		Action: printToken,
	}
}

func printToken(c *cli.Context) error {
	if c.Bool("new") {
		_, err := fmt.Fprintln(c.App.Writer, transport.NewToken().Reveal())
		return err
	}
	node, err := daemon.ReadIdentity(nodeDir(c))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s holds no node: start one with `gale server`, pass its --data-dir, or make a token with --new", nodeDir(c))
	case err != nil:
		return err
	case node.Token == "":
		return fmt.Errorf("the node in %s has not founded or joined a cluster yet", nodeDir(c))
	case daemon.IsLoopback(node.Advertise):
		fmt.Fprintln(c.App.ErrWriter, loopbackAdvice)
	}
	_, err = fmt.Fprintln(c.App.Writer, node.Token)
	return err
}
