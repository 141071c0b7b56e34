package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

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
			&cli.StringFlag{Name: "role", Usage: "print a limited token: with `ROLE` read it changes nothing, with metrics it sees figures but no data, with call it only calls and ingests, and with deploy it changes only topologies"},
			&cli.StringFlag{Name: "name", Usage: "with --role, make a new token with this `NAME`, by which it can be revoked"},
			&cli.BoolFlag{Name: "list", Usage: "list the limited tokens that are valid"},
			&cli.StringFlag{Name: "revoke", Usage: "end the limited token with this `NAME`, and its sessions in the UI"},
			jsonFlag(),
			&cli.BoolFlag{Name: "ca", Usage: "print the certificate by which other programs can check the nodes' HTTPS"},
		),
		Action: printToken,
	}
}

func printToken(c *cli.Context) error {
	given := slices.DeleteFunc([]string{"new", "rotate", "role", "list", "revoke", "ca"}, func(flag string) bool { return !c.IsSet(flag) })
	switch {
	case len(given) > 1:
		return usageError{c.Command.Name, fmt.Sprintf("give --%s or --%s, not both", given[0], given[1])}
	case c.IsSet("role") && !slices.Contains(transport.LimitedRoles(), transport.Role(c.String("role"))):
		return usageError{c.Command.Name, fmt.Sprintf("--role is %q, but must be one of %s", c.String("role"), transport.LimitedRoles())}
	case c.IsSet("name") && !c.IsSet("role"):
		return usageError{c.Command.Name, "--name needs a --role"}
	case c.IsSet("name"):
		return withClient(addToken)(c)
	case c.IsSet("role") && !slices.Contains(transport.SharedRoles(), transport.Role(c.String("role"))):
		return usageError{c.Command.Name, fmt.Sprintf("a %s token needs a --name, which `gale history` shows", c.String("role"))}
	case c.Bool("list"):
		return withClient(listTokens)(c)
	case c.IsSet("revoke"):
		return withClient(revokeToken)(c)
	case c.Bool("json"):
		return usageError{c.Command.Name, "--json goes with --list, --name or --revoke"}
	case (c.IsSet("role") || c.Bool("ca")) && os.Getenv(tokenVariable) != "" && !c.IsSet("data-dir"):
		return printDerived(c, os.Getenv(tokenVariable))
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
	case c.IsSet("role") || c.Bool("ca"):
		return printDerived(c, node.Token)
	case daemon.IsLoopback(node.Advertise):
		fmt.Fprintln(c.App.ErrWriter, loopbackAdvice)
	}
	_, err = fmt.Fprintln(c.App.Writer, node.Token)
	return err
}

// printDerived prints what follows from the cluster's token: a limited one, or the authority's certificate.
func printDerived(c *cli.Context, text string) error {
	token, err := transport.ParseToken(text)
	if err != nil {
		return err
	}
	authority, err := transport.NewAuthority(token)
	if err != nil {
		return err
	}
	if c.Bool("ca") {
		_, err = c.App.Writer.Write(authority.PEM())
	} else {
		_, err = fmt.Fprintln(c.App.Writer, authority.Limited(transport.Role(c.String("role"))))
	}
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

func addToken(c *cli.Context, client *api.Client) error {
	token, err := client.AddToken(c.Context, api.TokenOptions{Name: c.String("name"), Role: transport.Role(c.String("role"))})
	if err != nil {
		return err
	}
	return show(c, token, func(w io.Writer, t api.Token) { fmt.Fprintln(w, t.Text) })
}

func listTokens(c *cli.Context, client *api.Client) error {
	tokens, err := client.Tokens(c.Context)
	if err != nil {
		return err
	}
	return show(c, tokens, func(w io.Writer, tokens []api.Token) {
		t := newTable(w, "NAME", "ROLE", "MADE")
		for _, token := range tokens {
			made := "with the cluster's token"
			if !token.Time.IsZero() {
				made = token.Time.Local().Format(time.RFC3339)
			}
			t.row(token.Name, token.Role, made)
		}
		t.Flush()
	})
}

func revokeToken(c *cli.Context, client *api.Client) error {
	name := c.String("revoke")
	if err := client.RevokeToken(c.Context, name); err != nil {
		return err
	}
	return show(c, struct{}{}, func(w io.Writer, _ struct{}) { fmt.Fprintf(w, "The token %q is revoked.\n", name) })
}
