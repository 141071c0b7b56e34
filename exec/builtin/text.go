package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

var fieldOption = option{name: "field", kind: fieldName, doc: "the field that holds the text", unset: "the first"}

var textTypes = []componentType{
	{
		kind: conf.Bolt, name: "split",
		summary: "Splits text at white space.",
		options: []option{fieldOption},
		emits:   "`word`",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, parse.AddSplit(d.topology, d.ID, d.Parallelism, d.text("field"))), nil
		},
	},
	{
		kind: conf.Bolt, name: "parse",
		summary: "Turns text into fields, and rejects text that does not parse. Blank text is passed over.",
		options: append([]option{
			fieldOption,
			{name: "format", choices: []string{"combined", "json", "logfmt", "syslog", "csv", "regex", "cri", "avro", "protobuf"}, doc: "see [Formats](formats.md)"},
			{name: "fields", kind: texts, doc: "the fields to emit; `json`, `logfmt`, `csv` and a `registry` with no `schema` need it", unset: "all of the format's"},
			{name: "pattern", doc: "for `regex`: a [Go regular expression](https://pkg.go.dev/regexp/syntax) with named groups", unset: "none"},
			{name: "separator", doc: "for `csv`: one character, or `tab`", unset: "whichever of comma, semicolon, tab and bar fits"},
			{name: "columns", choices: []string{"name", "position", "no-header"}, doc: "for `csv`: how fields find their columns. The last two take them in order, and `no-header` takes every row for a record", unset: "`name`"},
			{name: "totals", choices: []string{"reject", "skip", "keep"}, doc: "for `csv`: what becomes of a row that looks like a row of totals", unset: "`reject`"},
			{name: "types", kind: named, doc: "field → `int`, `float`, `decimal`, `bool`, `text`, `time`, or `time` and either a unit (`s`, `ms`, `us`, `ns`) or a [layout](https://pkg.go.dev/time#Layout)", unset: "as parsed"},
			{name: "decimal_mark", choices: []string{"point", "comma"}, doc: "how to read a number that could have either, such as `1,200`", unset: "the one that a CSV file's other numbers have"},
			{name: "timezone", doc: "the zone of times that name none, such as `Europe/Paris` or `+01:00`", unset: "the machine's for `syslog`, otherwise UTC"},
			{name: "tombstones", choices: []string{"skip", "keep"}, doc: "for `avro` and `protobuf`: what becomes of a null; one that is kept gives nulls", unset: "`skip`"},
		}, schemaOptions...),
		emits: "the format's fields, then the input's other fields unless a parsed one has their name",
		add:   addParse,
	},
	{
		kind: conf.Bolt, name: "flatten",
		summary: "Emits a tuple for each item of a list. An empty list or a null gives none.",
		options: []option{{name: "field", kind: fieldName, doc: "the field that holds the list"}},
		emits:   "the input's fields, with the item in place of the list",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, parse.AddFlatten(d.topology, d.ID, d.Parallelism, d.text("field"), d.allInputFields())), nil
		},
	},
	{
		kind: conf.Bolt, name: "filter",
		summary: "Passes on the tuples for which an expression is true.",
		options: []option{{name: "where", doc: "an expression, such as `status >= 500`"}},
		emits:   "the input's fields",
		add: func(d *declaration) (added, error) {
			c, err := expr.AddFilter(d.topology, d.ID, d.Parallelism, expr.FilterOptions{Input: d.allInputFields(), Where: d.text("where")})
			return boltUnless(err, d, c)
		},
	},
	{
		kind: conf.Bolt, name: "map",
		summary: "Computes fields from each tuple.",
		options: []option{
			{name: "fields", kind: named, doc: "name → an expression over the input's fields"},
			{name: "keep", kind: boolean, doc: "emit the input's other fields after them", unset: "`false`"},
		},
		emits: "the named fields",
		add: func(d *declaration) (added, error) {
			options := expr.MapOptions{Input: d.allInputFields(), Keep: d.With.Get("keep").Bool()}
			for name, value := range d.With.Get("fields").Entries() {
				options.Fields = append(options.Fields, expr.Field{Name: name, Expression: value.Text()})
			}
			c, err := expr.AddMap(d.topology, d.ID, d.Parallelism, options)
			return boltUnless(err, d, c)
		},
	},
}

func addParse(d *declaration) (added, error) {
	if _, err := d.format(); err != nil {
		return added{}, err
	}
	options := parse.Options{Field: d.text("field"), Tombstones: d.choice("tombstones") == "keep", NewFormat: func() parse.Format {
		format, _ := d.format() // it has just passed
		return format
	}}
	for _, fields := range d.inputFields {
		parsed := max(0, slices.Index(fields, options.Field))
		options.Keep = slices.Concat(options.Keep, fields[:parsed], fields[parsed+1:])
	}
	if d.headed {
		if !slices.Contains(options.Keep, headerField) {
			return added{}, &conf.Problem{Key: "format", Message: "csv needs the file's header to find its columns; add `header: header` to the fields of the map before it"}
		}
		options.Header, options.Keep = headerField, slices.DeleteFunc(options.Keep, func(name string) bool { return name == headerField })
	}
	return configureBolt(d, parse.Add(d.topology, d.ID, d.Parallelism, options)), nil
}

// formatOptions has the options that only some formats take, and whether each needs them.
var formatOptions = map[string]map[string]bool{
	"regex": {"pattern": true}, "json": {"fields": true}, "logfmt": {"fields": true},
	"csv": {"fields": true, "separator": false, "columns": false, "totals": false}, "syslog": {"fields": false},
	"avro": {"fields": false}, "protobuf": {"fields": false},
}

func (d *declaration) format() (parse.Format, error) {
	name, zoneName := d.choice("format"), d.text("timezone")
	for _, key := range []string{"pattern", "fields", "separator", "columns", "totals"} {
		needs, takes := formatOptions[name][key]
		if given := d.With.Get(key).IsSet(); given && !takes {
			return nil, &conf.Problem{Key: key, Message: fmt.Sprintf("format %s takes no %s", name, key)}
		} else if needs && !given {
			return nil, &conf.Problem{Key: "format", Message: fmt.Sprintf("format %s needs the option %s", name, key)}
		}
	}
	if err := d.refuseSchemas("tombstones"); err != nil && languages[name] == nil {
		return nil, err
	}
	if name == "syslog" {
		zoneName = cmp.Or(zoneName, "Local")
	}
	zone, err := instant.LoadZone(zoneName)
	if err != nil {
		return nil, blame("timezone", err)
	}
	format, err := d.untypedFormat(name, zone)
	if err != nil {
		return nil, err
	}
	marks := map[string]tuple.DecimalMark{"point": tuple.Point, "comma": tuple.Comma}
	format, err = parse.Conversions{Types: d.mapping("types"), Zone: zone, Mark: marks[d.choice("decimal_mark")]}.Apply(format)
	return format, blame("types", err)
}

func (d *declaration) untypedFormat(name string, zone *time.Location) (parse.Format, error) {
	switch fields := d.With.Get("fields").Texts(); name {
	case "regex":
		format, err := parse.Regex(d.text("pattern"))
		return format, blame("pattern", err)
	case "syslog":
		format, err := parse.Syslog(zone, fields...)
		return format, blame("fields", err)
	case "json":
		return parse.JSON(fields...), nil
	case "logfmt":
		return parse.Logfmt(fields...), nil
	case "csv":
		text := strings.NewReplacer("tab", "\t", `\t`, "\t").Replace(d.text("separator"))
		if utf8.RuneCountInString(text) > 1 || strings.ContainsAny(text, "\"\r\n") {
			return nil, &conf.Problem{Key: "separator", Message: "the separator must be one character, and no quote or line end"}
		}
		table := parse.Table{Names: fields, Separator: []rune(text + "\x00")[0], Totals: parse.Totals(d.choice("totals")),
			ByPosition: d.choice("columns") == "position", NoHeader: d.choice("columns") == "no-header"}
		return table.Format(), nil
	case "avro", "protobuf":
		return d.schemaFormat()
	case "cri":
		return parse.CRI(), nil
	}
	return parse.Combined(), nil
}
