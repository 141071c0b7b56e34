package local

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/node/internal/gateway"
	"github.com/gale/gale/node/internal/httpapi"
	"github.com/gale/gale/transport"
)

// openFront takes requests for the run's workers, as a node does.
func (r *run) openFront(launch control.Launch) (*http.Server, error) {
	keys, err := transport.NewKeyring(r.Token)
	if err != nil {
		return nil, err
	}
	runs := func() map[string]fsm.Run {
		run := fsm.Run{ID: launch.Run, Topology: r.topology, Phase: fsm.Active}
		r.host.steer(func(c *course) {
			if run.Assignment = r.host.orders.Assignment; c.phase >= draining {
				run.Phase = fsm.Draining
			}
		})
		return map[string]fsm.Run{run.ID: run}
	}
	front := gateway.New(gateway.Options{Self: control.LocalNode, Doors: control.NewDoors(launch.Doors), Runs: runs})
	keyring := func() *transport.Keyring { return keys }
	server, err := httpapi.Serve(r.Bind, r.Bind, keyring, httpapi.Guard(keyring, httpapi.Local(front, &r.topology, r.host.setKnob)), nil)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --bind", err)
	}
	return server, nil
}

// closeFront lets the last answers leave.
func closeFront(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(ctx) // the run is over either way
}
