package cli

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/stormapi"
)

func nimbusCommand() *cli.Command {
	return &cli.Command{
		Name:        "nimbus",
		Usage:       "serve the Thrift APIs of Storm's Nimbus and DRPC server on this machine, until stopped",
		Description: "They are served on loopback, to this user's processes only. Storm's libraries come from --jars, the submitted jar or STORM_HOME.",
		Flags: clientFlags(jarsFlag(),
			&cli.StringFlag{Name: "bind", Value: "127.0.0.1:6627", Usage: "serve Nimbus on `HOST:PORT`"},
			&cli.StringFlag{Name: "drpc-bind", Value: "127.0.0.1:3772", Usage: "serve DRPC on `HOST:PORT`"}),
		Action: withClient(serveNimbus),
	}
}

func serveNimbus(c *cli.Context, client *api.Client) error {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if _, err := client.List(ctx); err != nil {
		return err
	}
	nimbus, err := stormapi.Listen(c.String("bind"))
	if err != nil {
		return err
	}
	defer nimbus.Close()
	drpc, err := stormapi.Listen(c.String("drpc-bind"))
	if err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "Serving Nimbus on %s and DRPC on %s, for the cluster at %s.\n", nimbus.Addr(), drpc.Addr(), client.Address())
	server := newStormServer(c, stormCluster{client, c})
	server.Lasts = true
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx, drpc) })
	server.Serve(ctx, nimbus)
	stop()
	serving.Wait()
	return server.Close()
}
