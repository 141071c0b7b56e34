package builtin

import (
	"cmp"
	"errors"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/statespout"
	"github.com/gale/gale/exec/topology"
)

const recordsOfRows = "records of `key` and `fields`"

var subscriptionTypes = []componentType{
	{
		kind: conf.Spout, name: "knobs",
		summary: "A [state spout](subscriptions.md) of settings that `gale set` changes while the topology runs.",
		options: []option{{name: "defaults", kind: namedMappings, doc: "each knob, with its value until it is set, or with [`default`, `type`, `min`, `max`, `choices` and `empty`](subscriptions.md#knobs)"}},
		emits:   "records of `key` and `value`, both text",
		add: func(d *declaration) (added, error) {
			return inOneTask(d, statespout.AddDeclaredKnobs(d.topology, d.ID, d.knobs()...), nil)
		},
	},
	{
		kind: conf.Spout, name: "watched-file",
		summary: "A [state spout](subscriptions.md) that follows a file of up to 256 MiB.",
		options: []option{
			{name: "path", doc: "CSV with a header and commas, semicolons, bars or tabs between values, where an empty one is null; or JSON objects, in a list or one after another"},
			{name: "key", doc: "the column whose text is a record's id"},
			{name: "fields", kind: texts, doc: "the other columns to take"},
		},
		emits: recordsOfRows,
		add: func(d *declaration) (added, error) {
			return inOneTask(d, statespout.AddFile(d.topology, d.ID, d.text("path"), d.columns()), nil)
		},
	},
	{
		kind: conf.Spout, name: "sql-table",
		summary: "A [state spout](subscriptions.md) that reads a whole table at intervals, and sends on what has changed.",
		options: []option{
			{name: "url", doc: "a SQLite, PostgreSQL or MySQL database, as for [`sql`](#sql-bolt)"},
			{name: "table", doc: "a table or a view"},
			{name: "key", doc: "the column whose text is a record's id"},
			{name: "fields", kind: texts, doc: "the other columns to take"},
			{name: "every", doc: "the pause between readings", unset: "`5s`"},
		},
		emits: recordsOfRows,
		add: func(d *declaration) (added, error) {
			every := d.duration("every")
			c, err := statespout.AddTable(d.topology, d.ID,
				statespout.TableOptions{Columns: d.columns(), URL: d.text("url"), Table: d.text("table"), Every: cmp.Or(every, 5*time.Second)})
			return inOneTask(d, c, err)
		},
	},
	{
		kind: conf.Bolt, name: "lookup",
		summary: "Gives each tuple some fields of a record of the [state spout](subscriptions.md) that has a stream to it.",
		options: []option{
			{name: "key", kind: fieldName, doc: "the field whose text is the record's id", unset: "give `id`"},
			{name: "id", doc: "one record for every tuple, such as a knob", unset: "give `key`"},
			{name: "fields", kind: texts, doc: "the record's fields to take"},
			missingOption,
		},
		emits: lookupEmits,
		add: func(d *declaration) (added, error) {
			c, err := statespout.AddLookup(d.topology, d.ID, d.Parallelism, statespout.LookupOptions{Options: d.lookup(), ID: d.text("id")})
			return boltUnless(err, d, c)
		},
	},
}

func (d *declaration) knobs() (all []conf.Knob) {
	for key, value := range d.With.Get("defaults").Entries() {
		if !value.IsMapping() {
			all = append(all, conf.Knob{Key: key, Default: value.Text()})
			continue
		}
		k := conf.Knob{Key: key, Default: value.Get("default").Text(), Type: conf.KnobType(value.Get("type").Choice(conf.KnobTypes()...)),
			Min: value.Get("min").Text(), Max: value.Get("max").Text(), Choices: value.Get("choices").Texts(), Empty: value.Get("empty").Bool()}.Typed()
		switch err := k.Validate(); {
		case !value.Only("key of a knob", "default", "type", "min", "max", "choices", "empty"):
		case !value.Get("default").IsSet() || k.Default == "" && k.Type != conf.TextKnob:
			value.Errorf("the knob %q needs a default", key)
		case err != nil:
			value.Errorf("%v", err)
		default:
			all = append(all, k)
		}
	}
	return all
}

func (d *declaration) columns() statespout.Columns {
	return statespout.Columns{Key: d.text("key"), Fields: d.With.Get("fields").Texts()}
}

func inOneTask[O any](d *declaration, c *topology.Component[topology.None, O], err error) (added, error) {
	if err == nil && max(d.Parallelism, d.Tasks) > 1 {
		err = errors.New("it has one source, so it runs as one task")
	}
	return spoutUnless(err, d, c)
}

// carriesRecords reports whether a stream of the file is a subscription.
func (b *builder) carriesRecords(in conf.Input) bool {
	from := b.added[in.From].emitter
	return from != nil && topology.StreamOf(from, in.Stream).Records()
}
