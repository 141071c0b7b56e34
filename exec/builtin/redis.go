package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/redis"
)

func redisOptions(own ...option) []option {
	return slices.Concat([]option{{name: "url", doc: "`redis://USER:PASSWORD@HOST:PORT/0`, or `rediss://…` for TLS"}}, own, tlsOptions)
}

var prefixOption = option{name: "prefix", doc: "the start of each Redis key", unset: "none"}

const redisKeyDoc = "fields whose values follow it, joined by `:`"

var redisTypes = []componentType{
	{
		kind: conf.Spout, name: "redis",
		summary: "Reads Redis Streams.",
		options: redisOptions(
			option{name: "streams", kind: texts, doc: "their keys"},
			option{name: "fields", kind: texts, doc: "what to take from each entry, as untyped text", unset: "one field, `entry`, a map of them all"},
			option{name: "start", choices: []string{"earliest", "latest"}, doc: "where there is no position", unset: "`earliest`"},
			groupOption, commitOption,
		),
		emits: "`fields`, `stream_key`, `entry_id`",
		add: func(d *declaration) (added, error) {
			c, err := redis.AddSpout(d.topology, d.ID, d.Parallelism, redis.SpoutOptions{Connection: d.redis(), Streams: d.With.Get("streams").Texts(),
				Fields: d.With.Get("fields").Texts(), Group: d.text("group"), Commit: d.optionalBool("commit"), Latest: d.choice("start") == "latest"})
			return spoutUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "redis",
		summary: "Runs a command for each tuple, exactly once.",
		options: redisOptions(
			option{name: "command", choices: []string{"set", "rpush", "sadd", "hset", "xadd"}, doc: "`hset` and `xadd` write every field but the key's"},
			prefixOption,
			option{name: "key", kind: fieldNames, doc: redisKeyDoc, unset: "the prefix is the whole key"},
			valueOption,
			option{name: "ttl", doc: "how long after its last write a key expires, such as `1h`", unset: "never"},
		),
		add: func(d *declaration) (added, error) {
			c, err := redis.AddBolt(d.topology, d.ID, d.Parallelism, redis.BoltOptions{Connection: d.redis(), Command: d.choice("command"),
				Prefix: d.text("prefix"), Key: d.With.Get("key").Texts(), Value: d.text("value"), TTL: d.duration("ttl")})
			return boltUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "redis-lookup",
		summary: "Gives each tuple what is stored under its key, as untyped text.",
		options: redisOptions(
			option{name: "command", choices: []string{"hmget", "get"}, doc: "read a hash's fields, or a string as the one field", unset: "`hmget`"},
			prefixOption,
			option{name: "key", kind: fieldNames, doc: redisKeyDoc},
			option{name: "fields", kind: texts, doc: "the fields to take"},
			missingOption, cacheOption,
		),
		emits: lookupEmits,
		add: func(d *declaration) (added, error) {
			c, err := redis.AddLookup(d.topology, d.ID, d.Parallelism,
				redis.LookupOptions{Connection: d.redis(), Options: d.lookup(), Prefix: d.text("prefix"), Plain: d.choice("command") == "get"})
			return boltUnless(err, d, c)
		},
	},
}

func (d *declaration) redis() redis.Connection {
	return redis.Connection{URL: d.text("url"), TLS: d.tls()}
}
