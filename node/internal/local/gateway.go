package local

import (
	"context"
	"fmt"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/node/internal/gateway"
	"github.com/gale/gale/node/internal/httpapi"
	"github.com/gale/gale/node/internal/lifecycle"
	"github.com/gale/gale/transport"
)

// openGateway takes requests for the run's workers, as a node does. Closing it lets the last answers leave.
func (r *run) openGateway(launch control.Launch) (closeGateway func(), _ error) {
	keys, err := transport.NewKeyring(r.Token)
	if err != nil {
		return nil, err
	}
	in := func(phase fsm.Phase) map[string]fsm.Run {
		return map[string]fsm.Run{launch.Run: {ID: launch.Run, Origin: launch.Run, Submitted: r.began, Topology: r.topology, Phase: phase, Assignment: r.node.run.Assignment}}
	}
	active, stopped := in(fsm.Active), in(fsm.Draining)
	runs := func() map[string]fsm.Run {
		if phase, _ := r.node.update(func(*controller) {}); phase >= draining {
			return stopped
		}
		return active
	}
	keyring := func() *transport.Keyring { return keys }
	access := httpapi.Access{Keys: keyring}
	requests := gateway.New(gateway.Options{Self: control.LocalNode, Workers: control.NewWorkerClient(launch.SocketDir), Runs: runs, ValidToken: access.Valid})
	commands := lifecycle.LocalRun{Topology: &r.topology, Source: launch.Source, ChangeKnobs: r.node.changeKnobs,
		SetKnobs: func() map[string]string { return r.node.records.current().Knobs }}
	handler := httpapi.Observing(r.observer(launch, runs), httpapi.Local(requests, commands))
	server, err := httpapi.Serve(r.Bind, r.Bind, keyring, httpapi.Guard(access, handler), nil)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --bind", err)
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // the run is over either way
		requests.Shutdown(ctx)
	}, nil
}
