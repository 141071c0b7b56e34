package redis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// BoltOptions say what a bolt writes.
type BoltOptions struct {
	Connection
	// Command is set, rpush or sadd, which write Value; or hset or xadd, which write every field but the Key's.
	Command string
	// A tuple's Redis key is Prefix, then the values of the Key fields joined by colons.
	Prefix string
	Key    []string
	// Value names a field. Without it, the value is the whole tuple as JSON.
	Value string
	// TTL, if set, has a key expire that long after its last write.
	TTL time.Duration
}

// keyTypes has the type of key that each command makes.
var keyTypes = map[string]string{"set": "string", "rpush": "list", "sadd": "set", "hset": "hash", "xadd": "stream"}

const marksPrefix = "gale:marks:"

// AddBolt adds a committer that runs one command for each tuple.
func AddBolt(t *topology.Topology, id string, parallelism int, options BoltOptions,
	inputs ...topology.Input[topology.Tuple],
) (*topology.Component[topology.Tuple, topology.None], error) {
	switch err := options.check(id); {
	case err != nil:
		return nil, err
	case keyTypes[options.Command] == "":
		return nil, &conf.Problem{Component: id, Key: "command", Message: "command must be set, hset, rpush, sadd or xadd"}
	case options.Prefix == "" && len(options.Key) == 0:
		return nil, &conf.Problem{Component: id, Key: "command", Message: "give a prefix, a key, or both"}
	case options.Value != "" && options.writesFields():
		return nil, &conf.Problem{Component: id, Key: "value", Message: options.Command + " writes every field, and takes no value; choose fields with a map bolt"}
	}
	c := sink.Add(t, id, parallelism, 1000, func(task *topology.Task) (sink.Writer, error) {
		client, err := options.client()
		return &writer{BoltOptions: options, Client: client, marks: marksPrefix + task.Topology().Name + ":" + id}, err
	}, inputs...).Key(options.Key...)
	switch {
	case options.Command == "set" || options.Command == "hset":
		c.KeepsLast().UpsertsRevisions()
	case options.Value == "": // a lone value has no room for a mark, and may stand for several rows
		c.TakesRevisions()
	}
	return c, nil
}

func (o BoltOptions) writesFields() bool { return o.Command == "hset" || o.Command == "xadd" }

type writer struct {
	BoltOptions
	*redis.Client
	marks string
	// failed has the tuples of the chunk under way whose commands failed, until they are set aside.
	failed map[int]error
}

// keyOf escapes colons where there are several values, so that different ones never give one key.
func keyOf(prefix string, values []tuple.Value) string {
	parts := make([]string, len(values))
	for i, value := range values {
		if parts[i] = string(sink.Key(value)); len(values) > 1 {
			parts[i] = colonEscaper.Replace(parts[i])
		}
	}
	return prefix + strings.Join(parts, ":")
}

var colonEscaper = strings.NewReplacer(`\`, `\\`, `:`, `\:`)

func (w *writer) keyOf(in topology.Tuple) string {
	values := make([]tuple.Value, len(w.Key))
	for i, field := range w.Key {
		values[i] = in.Field(field)
	}
	return keyOf(w.Prefix, values)
}

func (w *writer) Check(in topology.Tuple) error {
	for _, field := range append([]string{w.Value}, w.Key...) {
		if err := sink.Require(in, field); err != nil {
			return err
		} else if field != "" && in.Field(field).Kind() == tuple.Nil {
			return fmt.Errorf("field %q is null, which Redis cannot store", field)
		}
	}
	if strings.HasPrefix(w.keyOf(in), marksPrefix) {
		return errors.New("keys that start with " + marksPrefix + " are gale's own")
	} else if pairs, nulls := w.fieldsOf(in); w.writesFields() && len(pairs) == 0 && (w.Command == "xadd" || len(nulls) == 0) {
		return errors.New("it has no field to write, besides its key")
	}
	return nil
}

func (w *writer) fieldsOf(in topology.Tuple) (pairs []any, nulls []string) {
	for name, value := range in.All() {
		if slices.Contains(w.Key, name) {
			continue
		} else if value.Kind() == tuple.Nil {
			nulls = append(nulls, name)
		} else {
			pairs = append(pairs, name, sink.Bytes(value))
		}
	}
	return pairs, nulls
}

// Write moves the mark in the same Redis transaction as the data, and only if nobody has moved it since it was read.
func (w *writer) Probe(ctx context.Context) error { return w.Ping(ctx).Err() }

func (w *writer) Write(ctx context.Context, chunk sink.Chunk) error {
	// Marks have one width, so that they compare as text.
	mark, reached := fmt.Sprintf("%s:%s:%d", w.marks, chunk.Run, chunk.Part), fmt.Sprintf("%020d %010d", chunk.Number, chunk.First)
	if err := w.setAsideFailed(chunk); err != nil {
		return err
	}
	err := w.Watch(ctx, func(tx *redis.Tx) error {
		if stored, err := tx.Get(ctx, mark).Result(); stored >= reached || err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		keys := map[int]string{}
		for i, in := range chunk.Pending() {
			keys[i] = w.keyOf(in)
		}
		refused, err := w.misfits(ctx, tx, keys)
		if err == nil {
			err = chunk.Refuse(refused)
		}
		if err != nil {
			return err
		}
		return w.transact(ctx, tx.TxPipeline(), chunk, mark, reached)
	}, mark)
	if err != nil {
		// After a failover these connections lead to a replica, and new ones to the primary.
		if client, err := w.client(); err == nil {
			_ = w.Close() // it is not used again
			w.Client = client
		}
		return fmt.Errorf("write to Redis: %w", err)
	}
	return w.setAsideFailed(chunk)
}

// transact notes the commands that failed in a transaction that ran, since Redis does not undo the others.
func (w *writer) transact(ctx context.Context, pipe redis.Pipeliner, chunk sink.Chunk, mark, reached string) error {
	commands := map[int]int{}
	for i, in := range chunk.Pending() {
		commands[i] = pipe.Len()
		w.queue(ctx, pipe, w.keyOf(in), in)
	}
	if chunk.Run != "" {
		pipe.Set(ctx, mark, reached, 0)
	}
	ran := pipe.Exists(ctx, mark) // it fails only if the whole transaction does
	answers, err := pipe.Exec(ctx)
	if ran.Err() != nil {
		return err
	}
	w.failed = map[int]error{}
	for i, command := range commands {
		if err := answers[command].Err(); err != nil {
			w.failed[i] = err
		} else {
			chunk.Written(i)
		}
	}
	return nil
}

func (w *writer) setAsideFailed(chunk sink.Chunk) error {
	err := chunk.Refuse(w.failed)
	if err == nil {
		w.failed = nil
	}
	return err
}

// misfits finds the keys of another type beforehand, so that their tuples are set aside before the mark passes them.
func (w *writer) misfits(ctx context.Context, tx *redis.Tx, keys map[int]string) (map[int]error, error) {
	types, err := typesOf(ctx, tx, maps.Values(keys))
	refused := map[int]error{}
	for i, key := range keys {
		if typ := types[key]; typ != "none" && typ != keyTypes[w.Command] {
			refused[i] = fmt.Errorf("its key holds a %s, and %s needs a %s", typ, w.Command, keyTypes[w.Command])
		}
	}
	return refused, err
}

func (w *writer) queue(ctx context.Context, pipe redis.Pipeliner, key string, in topology.Tuple) {
	in, c := in.CutChange()
	var pairs []any
	var nulls []string
	if w.writesFields() {
		pairs, nulls = w.fieldsOf(in)
	}
	switch {
	case w.Command == "sadd" && c.Retracts():
		if pipe.SRem(ctx, key, c.Previous.AppendJSON(nil)); c.Kind != topology.Revoked {
			pipe.SAdd(ctx, key, in.AppendJSON(nil))
		}
	case w.Command == "rpush" && c.Kind != topology.Added:
		pipe.RPush(ctx, key, in.AppendMarkedJSON(nil, c))
	case w.Command == "xadd":
		switch c.Kind {
		case topology.Revoked:
			pairs = append(pairs, tuple.RevokedKey, "true")
		case topology.Replaced:
			pairs = append(pairs, tuple.RevisionKey, max(c.Revision, 1))
		}
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: key, Values: pairs})
	case c.Kind == topology.Revoked && w.Command == "set":
		pipe.Del(ctx, key)
	case c.Kind == topology.Revoked: // other bolts may write other fields of the hash
		pipe.HDel(ctx, key, slices.DeleteFunc(slices.Clone(in.Fields()), func(name string) bool { return slices.Contains(w.Key, name) })...)
	case w.Command != "hset":
		pipe.Do(ctx, w.Command, key, sink.Payload(in, w.Value))
	default:
		if len(pairs) > 0 {
			pipe.HSet(ctx, key, pairs...)
		}
		if len(nulls) > 0 {
			pipe.HDel(ctx, key, nulls...)
		}
	}
	if w.TTL > 0 {
		pipe.PExpire(ctx, key, w.TTL)
	}
}
