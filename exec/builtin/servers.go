package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/http"
	"github.com/gale/gale/exec/connector/secure"
)

var serverTypes = slices.Concat(sqlTypes, kafkaTypes, redisTypes, hbaseTypes, []componentType{httpBolt})

var (
	tlsOptions = []option{
		{name: "tls_ca", doc: "a PEM file of the authorities to trust", unset: "the machine's"},
		{name: "tls_cert", doc: "a PEM file with the client's certificate", unset: "none"},
		{name: "tls_key", doc: "a PEM file with its key", unset: "none"},
	}
	groupOption  = option{name: "group", doc: "a consumer group to start from, where gale has saved no position", unset: "none is read, and `gale-TOPOLOGY-ID` is written"}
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
	summary: "Posts tuples as JSON, at least once.",
	options: append([]option{
		{name: "url", doc: "`http://…` or `https://…`, with `USER:PASSWORD@` for basic authentication"},
		{name: "headers", kind: named, doc: "name → value, such as `Authorization: Bearer ${ENV-TOKEN}`", unset: "none"},
		{name: "batch", kind: number, doc: "the most tuples in one request, as JSON lines", unset: "each request is one JSON object"},
	}, tlsOptions...),
	add: func(d *declaration) (added, error) {
		c, err := http.AddBolt(d.topology, d.ID, d.Parallelism,
			http.BoltOptions{URL: d.text("url"), Headers: d.mapping("headers"), TLS: d.tls(), Batch: d.With.Get("batch").Count()})
		return boltUnless(err, d, c)
	},
}
