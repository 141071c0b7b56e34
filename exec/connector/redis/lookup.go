package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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

func (f *finder) Find(ctx context.Context, keys [][]tuple.Value) []lookup.Answer {
	pipe, replies := f.Pipeline(), make([]func() ([]any, error), len(keys))
	for i, key := range keys {
		replies[i] = f.ask(ctx, pipe, keyOf(f.Prefix, key))
	}
	commands, err := pipe.Exec(ctx)
	if !slices.ContainsFunc(commands, func(c redis.Cmder) bool { return c.Err() != nil }) && err != nil { // nothing was sent
		return slices.Repeat([]lookup.Answer{answerOf(nil, err)}, len(keys))
	}
	answers := make([]lookup.Answer, len(keys))
	for i, reply := range replies {
		answers[i] = answerOf(reply())
	}
	return answers
}

// ask adds a key's commands to a pipeline, and returns how to read their replies once that has run.
func (f *finder) ask(ctx context.Context, pipe redis.Pipeliner, key string) (reply func() ([]any, error)) {
	if f.Plain {
		value := pipe.Get(ctx, key)
		return func() ([]any, error) { return []any{value.Val()}, value.Err() }
	}
	found, exists := pipe.HMGet(ctx, key, f.Fields...), pipe.Exists(ctx, key)
	return func() ([]any, error) {
		if err := cmp.Or(found.Err(), exists.Err()); err != nil || exists.Val() == 0 {
			return nil, err
		}
		return found.Val(), nil
	}
}

func answerOf(values []any, err error) lookup.Answer {
	switch {
	case errors.Is(err, redis.Nil):
		return lookup.Answer{}
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return lookup.Answer{Err: topology.Reject(err)}
	case err != nil:
		return lookup.Answer{Err: topology.Unavailable(fmt.Errorf("read from Redis: %w", err))}
	}
	for i, value := range values {
		values[i] = untyped(value)
	}
	return lookup.Answer{Value: values}
}
