package builtin

import (
	"errors"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/http"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/connector/secure"
)

var serverTypes = slices.Concat(sqlTypes, kafkaTypes, redisTypes, hbaseTypes, []componentType{httpBolt, cdcSpout, syslogSpout})

var (
	tlsOptions = []option{
		{name: "tls_ca", doc: "a PEM file of the authorities to trust", unset: "the machine's"},
		{name: "tls_cert", doc: "a PEM file with the client's certificate", unset: "none"},
		{name: "tls_key", doc: "a PEM file with its key", unset: "none"},
	}
	groupOption  = option{name: "group", doc: "a consumer group to start from, where gale has saved no position", unset: "no group is read, and positions are written to the group `gale-TOPOLOGY-ID`"}
	commitOption = option{name: "commit", kind: boolean, doc: "write positions to the group", unset: "`false` under `gale run`, `true` on a cluster"}
	valueOption  = option{name: "value", kind: fieldName, doc: "the field to write", unset: "the whole tuple, as JSON"}
)

func (d *declaration) tls() secure.TLS {
	return secure.TLS{Enabled: d.With.Get("tls").Bool(), CA: d.text("tls_ca"), Cert: d.text("tls_cert"), Key: d.text("tls_key")}
}

// optionalBool returns nil for an option that is left out.
func (d *declaration) optionalBool(name string) *bool {
	if value := d.With.Get(name); value.IsSet() {
		return new(value.Bool())
	}
	return nil
}

var httpBolt = componentType{
	kind: conf.Bolt, name: "http",
	summary: "Posts tuples as JSON, at least once. With `fields`, it adds fields of the response to each tuple.",
	options: append([]option{
		{name: "url", doc: "`http://…` or `https://…`, with `USER:PASSWORD@` for basic authentication. With `fields`, `{NAME}` in its path or query is that field of the input"},
		{name: "headers", kind: named, doc: "name → value, such as `Authorization: Bearer ${ENV-TOKEN}`", unset: "none"},
		{name: "batch", kind: number, doc: "the most tuples in one request, as JSON lines; not with `fields`", unset: "each request is one JSON object"},
		{name: "key", kind: fieldNames, doc: "requests with the same values of these fields are sent one after another, in order", unset: "none"},
		{name: "concurrency", kind: number, doc: "the most requests that a task has in flight", unset: "128 with `key` or `fields`, and otherwise 1"},
		{name: "fields", kind: texts, doc: "what to take from each answer, which is a JSON object", unset: "nothing is emitted"},
		{name: "method", choices: []string{"post", "get"}, doc: "with `fields`; `get` sends no body", unset: "`get` if the `url` names a field, and otherwise `post`"},
		{name: "missing", choices: missingOption.choices, doc: "with `fields`, what becomes of a tuple whose answer is 404; one that is kept gets nulls",
			unset: "`keep` if the `url` names a field; otherwise 404 is an outage"},
	}, tlsOptions...),
	emits: "nothing or, with `fields`, those and then the input's other fields",
	add:   addHTTP,
}

func addHTTP(d *declaration) (added, error) {
	key, concurrency := d.With.Get("key").Texts(), d.With.Get("concurrency").Count()
	if !d.With.Get("fields").IsSet() {
		for _, name := range []string{"method", "missing"} {
			if d.With.Get(name).IsSet() {
				return added{}, blame(name, errors.New(name+" needs fields"))
			}
		}
		c, err := http.AddBolt(d.topology, d.ID, d.Parallelism, http.BoltOptions{URL: d.text("url"), Headers: d.mapping("headers"), TLS: d.tls(),
			Batch: d.With.Get("batch").Count(), Key: key, Concurrency: concurrency})
		return boltUnless(err, d, c)
	}
	if d.With.Get("batch").IsSet() {
		return added{}, blame("batch", errors.New("with fields, each tuple has a request of its own, so there is no batch"))
	}
	options := http.LookupOptions{URL: d.text("url"), Headers: d.mapping("headers"), TLS: d.tls(), Method: strings.ToUpper(d.text("method")),
		Key: key, Concurrency: concurrency, Fields: d.With.Get("fields").Texts(), Keep: d.allInputFields(), Missing: lookup.Missing(d.text("missing"))}
	for _, name := range options.URLFields() {
		if len(options.Keep) > 0 && !slices.Contains(options.Keep, name) {
			return added{}, blame("url", errors.New(conf.NoSuchField("the input", name, options.Keep)))
		}
	}
	c, err := http.AddLookup(d.topology, d.ID, d.Parallelism, options)
	return boltUnless(err, d, c)
}
