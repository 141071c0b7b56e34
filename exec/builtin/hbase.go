package builtin

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"
	"github.com/magiconair/properties"
	"github.com/sirupsen/logrus"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/connector/hbase"
)

func hbaseOptions(own ...option) []option {
	return append([]option{
		{name: "zookeeper", kind: texts, doc: "the `HOST:PORT`s of HBase's quorum"},
		{name: "znode", doc: "HBase's root there", unset: "`/hbase`"},
		{name: "user", doc: "the name to give under simple authentication", unset: "`gale`"},
	}, own...)
}

var hbaseTypes = []componentType{
	{
		kind: conf.Spout, name: "hbase",
		summary: "Reads a table whose row keys are a shard's byte, four bytes of big-endian Unix seconds, then anything.",
		options: hbaseOptions(
			option{name: "properties", kind: texts, doc: "storm-hbase's `storm.properties` and `hbase.properties`, beside this file; options here come first", unset: "none"},
			option{name: "table", doc: "its name", unset: "`hbase.table.name`"},
			option{name: "family", doc: "the column's family", unset: "`hbase.table.column_family`, or `cf`"},
			option{name: "column", doc: "the column that gives the value", unset: "`hbase.table.column`, or `c`"},
			option{name: "shards", kind: number, doc: "how many there are, up to 256", unset: "`hbase.table.sharding`"},
			option{name: "start_timestamp", doc: "the first Unix second; 0 is three minutes before the first start", unset: "`spout.start_timestamp`, or 0"},
			option{name: "stop_timestamp", doc: "the last Unix second; 0 follows for ever", unset: "`spout.stop_timestamp`, or 0"},
			option{name: "lag", doc: "how late a row may be written, and so how late it is read", unset: "`10s`"},
			option{name: "late", choices: []string{"reject", "emit", "skip"}, doc: "what becomes of a row that is written, or written again, when its shard has been read past it", unset: "`reject`"},
			option{name: "page", kind: number, doc: "how many rows one scan takes", unset: "`hbase.table.scanner_cache`, or 1,000"},
		),
		emits: "`sharding`, `key`, `value`",
		add:   addHBaseSpout,
	},
	{
		kind: conf.Bolt, name: "hbase",
		summary: "Puts a row for each tuple, at least once.",
		options: hbaseOptions(
			option{name: "table", doc: "it must exist"},
			option{name: "family", doc: "the columns' family", unset: "`cf`"},
			option{name: "key", kind: fieldName, doc: "the field that is the row's key"},
			option{name: "columns", kind: named, doc: "column → the field that fills it", unset: "every field but the key, by its name"},
			option{name: "time", kind: fieldName, doc: "a field with a time; keys then start with a shard and its seconds, as the spout needs", unset: "none"},
			option{name: "shards", kind: number, doc: "with `time`, how many", unset: "none"},
		),
		add: func(d *declaration) (added, error) {
			c, err := hbase.AddBolt(d.topology, d.ID, d.Parallelism, hbase.BoltOptions{Table: d.hbase(d.text("table"), d.text("family")),
				Key: d.text("key"), Columns: d.mapping("columns"), Time: d.text("time"), Shards: d.With.Get("shards").Count()})
			return boltUnless(err, d, c)
		},
	},
}

// quietHBase keeps only the errors of a client that logs each connection. A Go program chooses that for itself.
var quietHBase = sync.OnceFunc(func() {
	logrus.SetLevel(logrus.ErrorLevel)
	zk.DefaultLogger = logrus.StandardLogger()
})

func (d *declaration) hbase(table, family string) hbase.Table {
	quietHBase()
	return hbase.Table{ZooKeeper: d.addresses("zookeeper"), Root: d.text("znode"), User: d.text("user"), Name: table, Family: cmp.Or(family, "cf")}
}

// stormSettings are a spout's options over storm-hbase's properties.
type stormSettings struct {
	*declaration
	properties *properties.Properties
}

func (s stormSettings) text(option, property string) string {
	value, _ := s.properties.Get(property)
	return cmp.Or(s.declaration.text(option), strings.TrimSpace(value))
}

func (s stormSettings) number(option, property string) int64 {
	n, err := strconv.ParseInt(cmp.Or(s.text(option, property), "0"), 10, 64)
	if err != nil || n < 0 {
		name, at := option, s.With.Get(option)
		if !at.IsSet() {
			name, at = property, s.With.Get("properties")
		}
		at.Errorf("%s %q: %s must be a whole number, not %q", s.Kind, s.ID, name, s.text(option, property))
	}
	return n
}

func (d *declaration) stormSettings() (stormSettings, error) {
	var all strings.Builder
	for _, name := range d.With.Get("properties").Texts() {
		if !filepath.IsLocal(name) {
			return stormSettings{}, fmt.Errorf("%s must be within the topology file's folder, which is what workers get", name)
		}
		text, err := flux.ReadText(filepath.Join(d.folder, name))
		if err != nil {
			return stormSettings{}, err
		}
		all.WriteString(text + "\n\n")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(all.String()))
	return stormSettings{d, loaded}, err
}

func addHBaseSpout(d *declaration) (added, error) {
	s, err := d.stormSettings()
	if err != nil {
		return added{}, blame("properties", err)
	}
	options := hbase.SpoutOptions{
		Table:  d.hbase(s.text("table", "hbase.table.name"), s.text("family", "hbase.table.column_family")),
		Column: cmp.Or(s.text("column", "hbase.table.column"), "c"), Shards: int(s.number("shards", "hbase.table.sharding")),
		Start: s.number("start_timestamp", "spout.start_timestamp"), Stop: s.number("stop_timestamp", "spout.stop_timestamp"),
		Lag: d.duration("lag"), Late: hbase.Late(d.choice("late")), PageSize: int(s.number("page", "hbase.table.scanner_cache")),
	}
	parallelism := d.Parallelism
	if tasks := s.number("", "storm.spout.tasks"); tasks > 0 && !d.At.Get("parallelism").IsSet() {
		parallelism = int(tasks)
	}
	// The property's name is misspelt in storm-hbase itself.
	if described, _ := d.topology.Describe(); s.number("", "storm.topolopy.workers") > 0 && described.Config["topology.workers"] == nil {
		d.topology.Set("topology.workers", s.number("", "storm.topolopy.workers"))
	}
	c, err := hbase.AddSpout(d.topology, d.ID, parallelism, options)
	return spoutUnless(err, d, c)
}
