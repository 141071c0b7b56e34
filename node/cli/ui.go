package cli

import (
	"context"
	"fmt"
	"net"
	"net/url"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/daemon"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/ui"
)

func uiCommand() *cli.Command {
	return &cli.Command{
		Name:        "ui",
		Usage:       "print a link that signs a browser in to the UI",
		Description: "The link works once, within five minutes, on the node that was asked. It does not hold the token.",
		Flags: clientFlags(&cli.StringFlag{Name: "role", DefaultText: "the token's own",
			Usage: "sign in with less: with `ROLE` deploy only topologies can be changed, with read nothing can, and with metrics no data is shown"}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			link, err := signInLink(c.Context, client, transport.Role(c.String("role")))
			if err != nil {
				return err
			}
			if link.Scheme == "https" {
				fmt.Fprintln(c.App.ErrWriter, "The node's certificate is the cluster's own. `gale token --ca` prints the authority for your browser to trust.")
			}
			_, err = fmt.Fprintln(c.App.Writer, link)
			return err
		}),
	}
}

// signInLink has the code in its fragment, which no proxy logs and no preview of the link uses up.
func signInLink(ctx context.Context, client *api.Client, role transport.Role) (*url.URL, error) {
	invited, err := client.Invite(ctx, api.Invitation{Role: role})
	if err != nil {
		return nil, err
	}
	link := &url.URL{Scheme: "https", Host: client.Address(), Path: ui.SignInPath, Fragment: invited.Code}
	if host := link.Hostname(); host == "" || net.ParseIP(host).IsUnspecified() {
		link.Host = net.JoinHostPort("127.0.0.1", link.Port())
	}
	if daemon.IsLoopback(link.Host) {
		link.Scheme = "http"
	}
	return link, nil
}
