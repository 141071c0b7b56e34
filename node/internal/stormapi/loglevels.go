package stormapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/node/api"
)

// The values of Storm's LogLevelAction.
const levelUnchanged, levelUpdated, levelRemoved = int32(1), int32(2), int32(3)

// Knobs is a Cluster whose topologies' log levels can be changed.
type Knobs interface {
	Knobs(ctx context.Context, name string) ([]api.KnobStatus, error)
	Set(ctx context.Context, name string, knob api.Knob) error
}

// logLevels returns those of the topology that a call names first, and how to store them.
func (c *connection) logLevels(ctx context.Context, arguments record) (_ java.LogLevels, store func() error, _ error) {
	cluster, ok := c.Cluster.(Knobs)
	if !ok {
		return nil, nil, errors.New("log levels can be changed only on a cluster")
	}
	s, err := c.find(ctx, field[string](arguments, 1))
	if err != nil {
		return nil, nil, errors.New(err.Error()) // these methods declare no exception
	}
	knobs, err := cluster.Knobs(ctx, s.Name)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(knobs, func(k api.KnobStatus) bool { return k.Key == conf.LogLevelsKnob })
	if i < 0 {
		return nil, nil, errors.New(s.Name + " has no Java components")
	}
	levels, _ := java.ParseLogLevels(knobs[i].Value, time.Now()) // the workers leave out the same
	return levels, func() error {
		return cluster.Set(ctx, s.Name, api.Knob{Key: conf.LogLevelsKnob, Value: levels.String()})
	}, nil
}

func (c *connection) getLogConfig(ctx context.Context, arguments record) (any, error) {
	levels, _, err := c.logLevels(ctx, arguments)
	named := mapping{from: thrift.STRING, to: thrift.STRUCT}
	for logger, l := range levels {
		named.put(logger, record{1: levelUnchanged, 2: l.Level, 3: int32(l.Left(time.Now())), 4: l.Until * 1000})
	}
	return record{2: named}, err
}

func (c *connection) setLogConfig(ctx context.Context, arguments record) (any, error) {
	levels, store, err := c.logLevels(ctx, arguments)
	if err != nil {
		return nil, err
	}
	config, err := nested(ctx, arguments, 2)
	for pairs := field[mapping](config, 2).pairs; len(pairs) > 1 && err == nil; pairs = pairs[2:] {
		var change record
		logger, _ := pairs[0].(string)
		if change, err = nested(ctx, record{1: pairs[1]}, 1); field[int32](change, 1) == levelUpdated {
			err = levels.Change(logger, field[string](change, 2), int(field[int32](change, 3)), time.Now())
		} else if field[int32](change, 1) == levelRemoved {
			delete(levels, logger)
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, store()
}
