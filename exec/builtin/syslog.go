package builtin

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/syslog"
)

var syslogSpout = componentType{
	kind: conf.Spout, name: "syslog",
	summary: "Takes [syslog messages](connectors.md#syslog) on its node, at most once.",
	options: []option{
		{name: "listen", kind: texts, doc: "addresses such as `tcp://0.0.0.0:5514`, `udp://…` and `tls://…`. With no scheme it is TCP and UDP, and with no host loopback"},
		{name: "tls_cert", doc: "for `tls://`, a PEM file with the spout's certificate", unset: "none"},
		{name: "tls_key", doc: "a PEM file with its key", unset: "none"},
		{name: "tls_ca", doc: "a PEM file of authorities; each sender must have a certificate from one of them", unset: "any sender is taken"},
	},
	emits: "`line`, `peer`",
	add: func(d *declaration) (added, error) {
		c, err := syslog.AddSpout(d.topology, d.ID, syslog.Options{Listen: d.With.Get("listen").Texts(), TLS: d.tls()})
		return inOneTask(d, c, err)
	},
}
