package builtin

import (
	"errors"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/cdc"
)

var cdcSpout = componentType{
	kind: conf.Spout, name: "postgres-cdc",
	summary: "Emits [a table's rows, and then its changes](cdc.md) as revisions, exactly once.",
	options: []option{
		{name: "url", doc: "`postgres://USER:PASSWORD@HOST/DATABASE`"},
		{name: "table", doc: "it may be `SCHEMA.TABLE`"},
		{name: "fields", kind: texts, doc: "the columns to emit", unset: "all that it has when the topology is submitted"},
		{name: "slot", doc: "the name of the replication slot and the publication, which gale makes", unset: "`gale_TOPOLOGY_ID_HASH`"},
	},
	emits: "the columns",
	add: func(d *declaration) (added, error) {
		if max(d.Parallelism, d.Tasks) > 1 || d.On.EveryNode {
			return added{}, errors.New("a table has one log, so it runs as one task")
		}
		table, err := cdc.AddPostgres(d.topology, d.ID, cdc.Options{URL: d.text("url"), Table: d.text("table"), Fields: d.With.Get("fields").Texts(), Slot: d.text("slot")})
		if err != nil {
			return added{}, err
		}
		configure(d, table.Log)
		return configure(d, table.Component), nil
	},
}
