package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/daemon"
	"github.com/gale/gale/transport"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "print the cluster's token, which lets its holder run code on every node",
		Flags: clientFlags(
			&cli.BoolFlag{Name: "new", Usage: "make a token for a cluster that does not exist yet, to give its nodes as " + tokenVariable},
			&cli.BoolFlag{Name: "rotate", Usage: "give the running cluster a new token, and print that; the old one stops working"},
		),
		Action: printToken,
	}
}

func printToken(c *cli.Context) error {
	switch {
	case c.Bool("rotate") && c.Bool("new"):
		return usageError{c.Command.Name, "give --new or --rotate, not both"}
	case c.Bool("rotate"):
		return withClient(rotateToken)(c)
	case c.Bool("new"):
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

func rotateToken(c *cli.Context, client *api.Client) error {
	token := transport.NewToken().Reveal()
	if err := client.Rotate(c.Context, token); err != nil {
		return err
	}
	_, err := fmt.Fprintln(c.App.Writer, token)
	return err
}
