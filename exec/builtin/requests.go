package builtin

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/ingest"
	"github.com/gale/gale/exec/topology"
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
	{
		kind: conf.Spout, name: "drpc",
		summary: "Serves a function: each call of it, by `gale call` or `/drpc/FUNCTION` on any node, is a tuple. See [Requests](requests.md).",
		options: []option{{name: "function", doc: "its name, which no other topology of the cluster may have"}},
		emits:   "`args`",
		add: func(d *declaration) (added, error) {
			return configure(d, topology.AddFunction(d.topology, d.ID, d.Parallelism, d.text("function"))), nil
		},
	},
	{
		kind: conf.Bolt, name: "reply",
		summary: "Answers the call that a tuple belongs to. Text is sent as it is, and any other value as JSON.",
		options: []option{{name: "field", kind: fieldName, doc: "the answer", unset: "the first"}},
		add: func(d *declaration) (added, error) {
			return configureBolt(d, topology.AddFunc(d.topology, d.ID, d.Parallelism, replyWith(d.text("field")))), nil
		},
	},
}

func replyWith(field string) func(topology.Tuple, *topology.Out[topology.None]) error {
	return func(in topology.Tuple, out *topology.Out[topology.None]) error {
		answer := in.At(0)
		if field != "" {
			answer = in.Field(field)
		}
		text, isText := answer.Text()
		if !isText {
			text = string(answer.AppendJSON(nil))
		}
		out.Reply(text)
		return nil
	}
}
