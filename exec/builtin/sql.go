package builtin

import (
	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/connector/sql"
)

var (
	sqlURLOption  = option{name: "url", doc: "`sqlite:PATH`, `postgres://USER:PASSWORD@HOST/DATABASE` or `mysql://…`"}
	missingOption = option{name: "missing", choices: []string{"keep", "drop", "reject"}, doc: "what becomes of a tuple whose key is not found; one that is kept gets nulls", unset: "`keep`"}
	cacheOption   = option{name: "cache", doc: "how long an answer is cached, such as `5m`; each task keeps up to 32 MiB", unset: "no cache"}
)

const lookupEmits = "`fields`, then the input's other fields"

var sqlTypes = []componentType{
	{
		kind: conf.Bolt, name: "sql",
		summary: "Stores each tuple as a row, exactly once.",
		options: []option{
			sqlURLOption,
			{name: "table", doc: "made if missing, with one column a field; on a server it may be `SCHEMA.TABLE`"},
			{name: "key", kind: texts, doc: "fields on which a tuple replaces an earlier row", unset: "every tuple adds a row"},
			{name: "append", kind: boolean, doc: "with no key, let a run with no saved positions add to a table that this topology has filled before", unset: "`false`"},
			{name: "report", doc: "a query, printed as a table on standard output once input has ended", unset: "none"},
		},
		add: func(d *declaration) (added, error) {
			c, err := sql.Add(d.topology, d.ID, d.Parallelism, sql.Options{URL: d.text("url"), Table: d.text("table"),
				Key: d.With.Get("key").Texts(), Report: d.text("report"), Append: d.With.Get("append").Bool()})
			return boltUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "sql-lookup",
		summary: "Gives each tuple some columns of the row that has its key.",
		options: []option{
			sqlURLOption,
			{name: "table", doc: "a table or a view"},
			{name: "key", kind: fieldNames, doc: "fields that must equal the columns of the same names"},
			{name: "fields", kind: texts, doc: "the columns to take"},
			missingOption, cacheOption,
		},
		emits: lookupEmits,
		add: func(d *declaration) (added, error) {
			c, err := sql.AddLookup(d.topology, d.ID, d.Parallelism, sql.LookupOptions{Options: d.lookup(), URL: d.text("url"), Table: d.text("table")})
			return boltUnless(err, d, c)
		},
	},
}

func (d *declaration) lookup() lookup.Options {
	return lookup.Options{Key: d.With.Get("key").Texts(), Fields: d.With.Get("fields").Texts(), Keep: d.allInputFields(),
		Missing: lookup.Missing(d.choice("missing")), Cache: d.duration("cache")}
}
