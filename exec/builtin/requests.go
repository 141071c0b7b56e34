package builtin

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/ingest"
)

var requestTypes = []componentType{
	{
		kind: conf.Spout, name: "http",
		summary: "Takes JSON lines at `POST /ingest/TOPOLOGY/ID` on any node, and answers when they are processed. See [Requests](requests.md).",
		emits:   "`line`",
		add: func(d *declaration) (added, error) {
			return configure(d, ingest.AddSpout(d.topology, d.ID, d.Parallelism)), nil
		},
	},
}
