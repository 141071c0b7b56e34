// Package daemon is `gale server`: it reads a node's settings and data folder, and wires its parts together.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/consensus"
	"github.com/gale/gale/node/internal/httpapi"
	"github.com/gale/gale/node/internal/members"
	"github.com/gale/gale/transport"
)

// Ready describes a node that has caught up with its cluster.
type Ready struct {
	Node, Address, DataDir string
	// Founded is set the first time that the cluster's first node runs.
	Founded bool
}

type daemon struct {
	config    Config
	logger    *slog.Logger
	folder    *folder
	advertise string
	endpoint  *transport.Endpoint
	founded   bool
	// cluster is nil until the node is in one.
	cluster atomic.Pointer[httpapi.Cluster]
	// opened is closed in reverse order.
	opened []io.Closer
}

// Run runs a node until ctx ends or the node cannot go on. It calls ready once, when the node can serve.
func Run(ctx context.Context, config Config, logger *slog.Logger, ready func(Ready)) (err error) {
	d := &daemon{config: config, logger: logger}
	defer func() {
		for _, part := range slices.Backward(d.opened) {
			err = errors.Join(err, part.Close())
		}
	}()
	if err := d.open(); err != nil {
		return err
	}
	greeter := members.NewGreeter(d.endpoint, d.folder.Cluster)
	d.opened = append(d.opened, greeter)
	if d.folder.Cluster == "" {
		if err := d.joinOrFound(ctx, greeter); ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
	}
	if err := d.endpoint.SetCluster(d.folder.Cluster); err != nil {
		return err
	}
	greeter.SetCluster(d.folder.Cluster)
	return d.serve(ctx, func() {
		ready(Ready{Node: d.folder.Node, Address: d.advertise, DataDir: d.folder.dir, Founded: d.founded})
	})
}

// open takes the data folder and the ports.
func (d *daemon) open() (err error) {
	if d.advertise, err = d.config.advertised(); err != nil {
		return err
	}
	if err := d.config.checkJoin(d.advertise); err != nil {
		return err
	}
	if d.folder, err = openFolder(d.config.DataDir); err != nil {
		return err
	}
	d.opened = append(d.opened, d.folder)
	keys, err := d.folder.keys(d.config)
	if err != nil {
		return err
	}
	cannotListen := func(err error) error { return fmt.Errorf("%w; choose another address with --bind", err) }
	if d.endpoint, err = transport.Listen(d.config.Bind, keys.Issuer(), d.folder.Node); err != nil {
		return cannotListen(err)
	}
	d.opened = append(d.opened, d.endpoint)
	if err := d.endpoint.SetKeys(keys); err != nil {
		return err
	}
	server, err := httpapi.Serve(d.config.Bind, d.advertise, d.endpoint.Keys, httpapi.Handler(d.endpoint.Keys, d.cluster.Load), d.logger)
	if err != nil {
		return cannotListen(err)
	}
	d.opened = append(d.opened, server)

	d.folder.Address, d.folder.Advertise = d.config.localAddress(), d.advertise
	d.logger.Info("listening", "node", d.folder.Node, "address", d.advertise, "data", d.folder.dir)
	return d.folder.save()
}

// joinOrFound founds or joins a cluster. Storing its id comes last, so a crash before then starts afresh.
func (d *daemon) joinOrFound(ctx context.Context, greeter *members.Greeter) error {
	cluster, err := greeter.FindCluster(ctx, d.config.Join, d.logger)
	if err != nil {
		return err
	}
	if former := d.folder.Former; former != "" && (cluster == "" || cluster == former) {
		return errors.New("this node is to follow a recovered cluster: give --join the address of the node where `gale recover` ran, and no other")
	}
	dir := d.folder.path(raftDir)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	if d.founded = cluster == ""; d.founded {
		cluster = transport.NewID()
		if err := consensus.Found(dir, d.folder.Node, d.logger); err != nil {
			return err
		}
	}
	d.folder.Cluster, d.folder.Token, d.folder.Seeds = cluster, d.endpoint.Keys().Issuer().Reveal(), d.config.Join
	return d.folder.save()
}
