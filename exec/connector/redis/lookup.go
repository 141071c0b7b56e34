package redis

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// LookupOptions say where a bolt finds the values for a tuple. Keys are made as BoltOptions says.
type LookupOptions struct {
	Connection
	lookup.Options
	Prefix string
	// Plain means that a key holds a string, which becomes the one field. Otherwise it holds a hash with the Fields.
	Plain bool
}

// AddLookup adds a bolt that gives each tuple what is stored under its key, as untyped text.
func AddLookup(t *topology.Topology, id string, parallelism int, options LookupOptions, inputs ...topology.Input[topology.Tuple]) (*lookup.Bolt, error) {
	if err := options.check(id); err != nil {
		return nil, err
	} else if options.Plain && len(options.Fields) != 1 {
		return nil, &conf.Problem{Component: id, Key: "fields", Message: "get gives one value, so fields must name one"}
	}
	c, err := lookup.Add(t, id, parallelism, options.Options, func() (lookup.Finder, error) {
		client, err := options.client()
		return &finder{options, client}, err
	}, inputs...)
	if err != nil {
		return nil, err
	}
	return c.Passes(options.Keep, allUntyped(options.Fields)), nil
}

type finder struct {
	LookupOptions
	*redis.Client
}

func (f *finder) Find(ctx context.Context, key []tuple.Value) (values []any, err error) {
	if name := keyOf(f.Prefix, key); f.Plain {
		value := f.Get(ctx, name)
		values, err = []any{value.Val()}, value.Err()
	} else {
		pipe := f.Pipeline()
		found, exists := pipe.HMGet(ctx, name, f.Fields...), pipe.Exists(ctx, name)
		if _, err = pipe.Exec(ctx); exists.Val() > 0 {
			values = found.Val()
		}
	}
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return nil, topology.Reject(err)
	case err != nil:
		return nil, topology.Unavailable(fmt.Errorf("read from Redis: %w", err))
	}
	for i, value := range values {
		values[i] = untyped(value)
	}
	return values, nil
}
