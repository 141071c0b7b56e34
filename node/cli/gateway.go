package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/daemon"
	"github.com/gale/gale/node/internal/local"
	"github.com/gale/gale/transport"
)

// setGateway gives a run the address and token by which requests reach it, if its topology takes any or it has a UI.
// Clients on this machine find both in the run's private folder, as they do a node's.
func setGateway(c *cli.Context, topology *conf.Topology, options *local.Options) (err error) {
	options.Token = transport.NewToken()
	if !topology.TakesRequests() && !c.IsSet("bind") && !c.Bool("ui") {
		return nil
	}
	if text := os.Getenv(tokenVariable); text != "" {
		if options.Token, err = transport.ParseToken(text); err != nil {
			return fmt.Errorf("%s: %w", tokenVariable, err)
		}
	}
	options.Bind = cmp.Or(c.String("bind"), daemon.DefaultBind)
	options.Listening = func(dir string) error {
		if err := daemon.WriteIdentity(dir, daemon.Identity{Node: "local", Token: options.Token.Reveal(), Address: options.Bind}); err != nil {
			return err
		}
		fmt.Fprintf(options.Stderr, "gale: taking requests on %s; give `gale call`, `gale set` and `gale token` the flag --data-dir %s\n", options.Bind, dir)
		if !c.Bool("ui") {
			return nil
		}
		client, err := api.NewClient(options.Bind, options.Token.Reveal())
		if err != nil {
			return err
		}
		link, err := signInLink(c.Context, client, transport.Admin)
		if err == nil {
			fmt.Fprintf(options.Stderr, "gale: the UI is at %s\n", link)
		}
		return err
	}
	return nil
}
