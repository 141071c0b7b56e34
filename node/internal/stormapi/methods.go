package stormapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// The ids of the exceptions that methods declare.
const (
	notAlive, alreadyAlive, invalidTopology = 1, 1, 2
	drpcFailed                              = 1
)

// The values of Storm's enums.
const (
	startsInactive                     = 2
	drpcInternal, drpcTimeout, drpcBad = 0, 2, 3
)

const (
	// clientPatience is within the seven seconds after which streamparse's sparse gives a call up.
	clientPatience = 5 * time.Second
	// sparseKey is in the config of all that sparse submits. Other clients wait to hear whether a topology has started.
	sparseKey = `"topology.original_name"`
)

// A method returns nil if it has no value.
type method func(c *connection, ctx context.Context, arguments record) (any, error)

var methods = map[string]method{
	"getLeader":             func(c *connection, _ context.Context, _ record) (any, error) { return c.nimbus(), nil },
	"getNimbusConf":         (*connection).nimbusConf,
	"isTopologyNameAllowed": (*connection).nameAllowed,
	"beginFileUpload":       func(c *connection, _ context.Context, _ record) (any, error) { return c.uploads.begin() },
	"uploadChunk":           (*connection).upload,
	"finishFileUpload":      (*connection).upload,

	"submitTopology":         (*connection).submit,
	"submitTopologyWithOpts": (*connection).submit,
	"killTopology":           (*connection).kill,
	"killTopologyWithOpts":   (*connection).kill,
	"rebalance":              (*connection).rebalance,
	"activate": func(c *connection, ctx context.Context, arguments record) (any, error) {
		return onTopology(c.Activate(ctx, field[string](arguments, 1)))
	},
	"deactivate": func(c *connection, ctx context.Context, arguments record) (any, error) {
		return onTopology(c.Deactivate(ctx, field[string](arguments, 1)))
	},

	"getClusterInfo":                (*connection).clusterInfo,
	"getTopologySummaries":          func(c *connection, ctx context.Context, _ record) (any, error) { return c.summaries(ctx) },
	"getTopologySummary":            (*connection).summary,
	"getTopologySummaryByName":      (*connection).summary,
	"getTopologyInfo":               (*connection).topologyInfo,
	"getTopologyInfoWithOpts":       (*connection).topologyInfo,
	"getTopologyInfoByName":         (*connection).topologyInfo,
	"getTopologyInfoByNameWithOpts": (*connection).topologyInfo,

	"getLogConfig": (*connection).getLogConfig,
	"setLogConfig": (*connection).setLogConfig,

	"execute": (*connection).execute,
}

func statusOf(err error) int {
	if failed, ok := errors.AsType[*api.Error](err); ok {
		return failed.StatusCode
	}
	return 0
}

// onTopology is the outcome of a method that has no value, and throws if there is no such topology.
func onTopology[T any](_ T, err error) (any, error) {
	if statusOf(err) == http.StatusNotFound {
		return nil, throw(notAlive, err)
	}
	return nil, err
}

func (c *connection) nimbusConf(context.Context, record) (any, error) {
	return fmt.Sprintf(`{"nimbus.seeds":[%q],"nimbus.thrift.port":%d}`, c.address.Addr(), c.address.Port()), nil
}

func (c *connection) nameAllowed(ctx context.Context, arguments record) (any, error) {
	name := field[string](arguments, 1)
	_, err := c.find(ctx, name)
	if _, free := errors.AsType[thrown](err); free {
		return conf.ValidateName(name) == nil, nil
	}
	return false, err
}

func (c *connection) upload(_ context.Context, arguments record) (any, error) {
	return nil, c.uploads.add(field[string](arguments, 1), field[string](arguments, 2))
}

func (c *connection) submit(ctx context.Context, arguments record) (any, error) {
	s := Submission{Name: field[string](arguments, 1), Jar: field[string](arguments, 2), Config: field[string](arguments, 3), Topology: field[encoded](arguments, 4)}
	options, err := nested(ctx, arguments, 5)
	if err := errors.Join(err, c.uploads.add(s.Jar, "")); err != nil {
		return nil, throw(invalidTopology, err)
	}
	s.Inactive = field[int32](options, 1) == startsInactive
	if _, err := c.find(ctx, s.Name); err == nil {
		c.uploads.remove(s.Jar)
		return nil, throw(alreadyAlive, fmt.Errorf("topology %q runs already; `gale apply JAR CLASS` replaces it", s.Name))
	}
	submit := func() error {
		defer c.uploads.remove(s.Jar)
		return c.SubmitJar(ctx, s)
	}
	if c.server.Lasts && strings.Contains(s.Config, sparseKey) {
		err = c.promptly("submit "+s.Name, submit)
	} else {
		err = submit()
	}
	if err != nil {
		return nil, throw(invalidTopology, err)
	}
	return nil, nil
}

// promptly returns the outcome of some work, or nil if that takes longer than a client may wait. The work then goes on.
func (c *connection) promptly(what string, work func() error) error {
	outcome, late := make(chan error), make(chan struct{})
	c.server.lingering.Go(func() {
		err := work()
		select {
		case outcome <- err:
		case <-late:
			if err != nil && !errors.Is(err, context.Canceled) {
				c.server.Warn(fmt.Errorf("%s: %w", what, err))
			}
		}
	})
	select {
	case err := <-outcome:
		return err
	case <-time.After(clientPatience):
		close(late)
		return nil
	}
}

// waitIn reads the wait of KillOptions or RebalanceOptions.
func waitIn(options record) *float64 {
	if secs, set := options[1].(int32); set {
		return new(float64(secs))
	}
	return nil
}

func (c *connection) kill(ctx context.Context, arguments record) (any, error) {
	options, err := nested(ctx, arguments, 2)
	if err != nil {
		return nil, err
	}
	name := field[string](arguments, 1)
	kill := func() error {
		_, err := c.Kill(ctx, name, api.KillOptions{WaitSecs: waitIn(options)})
		return err
	}
	if c.server.Lasts {
		return onTopology(name, c.promptly("kill "+name, kill))
	}
	return onTopology(name, kill())
}

func (c *connection) rebalance(ctx context.Context, arguments record) (any, error) {
	given, err := nested(ctx, arguments, 2)
	if err != nil {
		return nil, err
	} else if len(field[mapping](given, 4).pairs) > 0 || strings.Contains(field[string](given, 5), `"topology.`) { // the command also sends its own settings
		return nil, throw(invalidTopology, errors.New("gale's rebalance changes no resources or config; deploy those with `gale apply`"))
	}
	options := api.RebalanceOptions{WaitSecs: waitIn(given), Workers: int(field[int32](given, 2)), Executors: map[string]int{}}
	for pairs := field[mapping](given, 3).pairs; len(pairs) > 1; pairs = pairs[2:] {
		component, _ := pairs[0].(string)
		count, _ := pairs[1].(int32)
		options.Executors[component] = int(count)
	}
	swapped, err := c.Rebalance(ctx, field[string](arguments, 1), options)
	if status := statusOf(err); status != 0 && status != http.StatusNotFound && status < http.StatusInternalServerError {
		return nil, throw(invalidTopology, err)
	}
	return onTopology(swapped, err)
}

func (c *connection) execute(ctx context.Context, arguments record) (any, error) {
	answer, err := c.Call(ctx, field[string](arguments, 1), field[string](arguments, 2))
	if err == nil {
		return answer, nil
	}
	kind := int32(drpcInternal)
	switch statusOf(err) {
	case http.StatusGatewayTimeout:
		kind = drpcTimeout
	case http.StatusBadRequest:
		kind = drpcBad
	}
	return nil, thrown{drpcFailed, record{1: err.Error(), 2: kind}}
}
