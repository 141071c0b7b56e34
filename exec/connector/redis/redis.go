// Package redis has a spout that reads Redis Streams, and bolts that write keys and look them up.
package redis

import (
	"context"
	"fmt"
	"iter"

	"github.com/redis/go-redis/v9"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/tuple"
)

// Connection says how to reach one Redis server.
type Connection struct {
	// URL is redis://USER:PASSWORD@HOST:PORT/DATABASE, or rediss://… for TLS, or unix://PATH.
	URL string
	TLS secure.TLS
}

// check never quotes the URL, which may hold a password.
func (c Connection) check(id string) error {
	if _, err := redis.ParseURL(c.URL); err != nil {
		return &conf.Problem{Component: id, Key: "url", Message: "url must be like redis://USER:PASSWORD@HOST:PORT/0, or rediss://… for TLS"}
	}
	return nil
}

func (c Connection) client() (*redis.Client, error) {
	options, _ := redis.ParseURL(c.URL) // check has passed it
	config, err := c.TLS.Config()
	if err != nil {
		return nil, err
	} else if config != nil {
		options.TLSConfig = config
	}
	// The client must not repeat a write whose answer was lost: only the marks can tell whether it was made.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled, options.Protocol = -1, 1, true, 2
	return redis.NewClient(options), nil
}

// untyped marks a value that Redis gave, since it keeps numbers and times as text too.
func untyped(value any) any {
	if text, ok := value.(string); ok {
		return tuple.Untyped(text)
	}
	return value
}

func allUntyped(fields []string) conf.Types {
	types := conf.Types{}
	for _, field := range fields {
		types[field] = conf.UntypedType
	}
	return types
}

// typesOf returns the type of each key, which is "none" if there is no such key.
func typesOf(ctx context.Context, c redis.Cmdable, keys iter.Seq[string]) (map[string]string, error) {
	asked, pipe := map[string]*redis.StatusCmd{}, c.Pipeline()
	for key := range keys {
		if asked[key] == nil {
			asked[key] = pipe.Type(ctx, key)
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("ask for the types of keys: %w", err)
	}
	types := map[string]string{}
	for key, answer := range asked {
		types[key] = answer.Val()
	}
	return types, nil
}
