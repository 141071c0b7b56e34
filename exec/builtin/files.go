package builtin

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/avro"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/connector/parquet"
	"github.com/gale/gale/exec/connector/s3"
	"github.com/gale/gale/exec/tuple/instant"
)

var fileSpout = componentType{
	kind: conf.Spout, name: "file",
	summary: "Reads files line by line, and replays the lines that fail. It also reads [Parquet, Avro and S3](files.md#reading).",
	options: []option{
		{name: "paths", kind: texts, doc: "file names or globs, in which `**` crosses folders. They may begin `s3://`"},
		{name: "follow", kind: boolean, doc: "wait for more lines and more files", unset: "`false` under `gale run`, `true` on a cluster"},
		{name: "start", choices: []string{"beginning", "end"}, doc: "where to start in the files that are there at the very first start", unset: "`beginning`"},
		{name: "record_start", doc: "a regular expression for the first line of a record, such as `^\\S`; other lines join the one before", unset: "each line is a record, unless the format of a `parse` downstream has longer ones"},
		{name: "encoding", doc: "the encoding of files with no byte order mark, such as `windows-1252`", unset: "UTF-8"},
		{name: "format", choices: []string{"text", "parquet", "avro"}, doc: "what the files hold", unset: "`parquet` or `avro` if their names end so"},
		{name: "fields", kind: texts, doc: "for Parquet and Avro: the columns to read", unset: "those that the files have at the submit"},
	},
	emits: "`line`, `file`, `offset`, `host`, or the columns of Parquet or Avro",
	add:   addFileSpout,
}

func addFileSpout(d *declaration) (added, error) {
	options := file.SpoutOptions{Paths: d.With.Get("paths").Texts(), Follow: d.optionalBool("follow"), FromEnd: d.choice("start") == "end",
		RecordStart: d.text("record_start"), Encoding: d.text("encoding"), Formats: d.parserFormats}
	whole := lake.SpoutOptions{Paths: options.Paths, Store: storeOf(options.Paths...), Follow: options.Follow, FromEnd: options.FromEnd}
	table, err := d.tableFormat(whole)
	switch headed := slices.ContainsFunc(d.parsers, func(parser *declaration) bool { return parser.headed }); {
	case err != nil:
		return added{}, err
	case table != "":
		add := parquet.AddSpout
		if table == "avro" {
			add = avro.AddSpout
		}
		c, err := add(d.topology, d.ID, d.Parallelism, whole, d.With.Get("fields").Texts()...)
		for _, parser := range d.parsers {
			parser.headed = false
		}
		return spoutUnless(err, d, c)
	case whole.Store != nil:
		c, err := lake.AddTextSpout(d.topology, d.ID, d.Parallelism, whole.Store, options, headed)
		return spoutUnless(err, d, c)
	case headed:
		c, err := file.AddHeadedSpout(d.topology, d.ID, d.Parallelism, options)
		return spoutUnless(err, d, c)
	}
	c, err := file.AddSpout(d.topology, d.ID, d.Parallelism, options)
	return spoutUnless(err, d, c)
}

// tableFormatOf returns the format that a name's ending stands for, or "".
func tableFormatOf(name string) string {
	for _, format := range []string{"parquet", "avro"} {
		if endsIn(name, "."+format) {
			return format
		}
	}
	return ""
}

// tableFormat returns "" for text. It goes by the options, then by the patterns, and then by the name of the first file that they match.
func (d *declaration) tableFormat(options lake.SpoutOptions) (string, error) {
	format, named, mixed := d.choice("format"), "", false
	for i, pattern := range options.Paths {
		mixed, named = mixed || i > 0 && tableFormatOf(pattern) != named, cmp.Or(named, tableFormatOf(pattern))
	}
	forText := d.With.Get("record_start").IsSet() || d.With.Get("encoding").IsSet()
	open := !slices.ContainsFunc(options.Paths, func(p string) bool { return path.Ext(p) != "" || !lake.IsURL(p) && !strings.HasSuffix(p, "*") })
	switch {
	case format != "":
	case mixed:
		return "", &conf.Problem{Key: "paths", Message: "some of the paths end in ." + named + " and some do not; use a spout for each kind, or give the format"}
	case named != "":
		format = named
	case open && !forText && len(d.parsers) == 0:
		format, _ = d.topology.Discover(d.ID+" format", func() (found string, _ error) {
			_ = options.Each(func(first lake.File, _ func() (lake.Reader, error)) bool { // the spout reports what is wrong, and rejects Parquet that it takes for text
				found = tableFormatOf(first.Path)
				return false
			})
			return found, nil
		})
	}
	if format == "text" {
		format = ""
	}
	if format != "" && forText {
		return "", &conf.Problem{Key: "paths", Message: "Parquet and Avro files take no record_start or encoding"}
	} else if format == "" && d.With.Get("fields").IsSet() {
		return "", &conf.Problem{Key: "fields", Message: "only `format: parquet` or `avro` takes fields; a parse bolt finds those of text"}
	}
	return format, nil
}

var fileBolt = componentType{
	kind: conf.Bolt, name: "file",
	summary: "Writes tuples to files, exactly once. It appends to one file, or writes [files that roll](files.md).",
	options: []option{
		{name: "path", doc: "the file, whose folders are made if missing. It may have `{field}` and `{field:LAYOUT}`, or begin `s3://`"},
		{name: "format", choices: []string{"json", "csv", "parquet"}, doc: "JSON is one object a tuple and line", unset: "`parquet` for a path that ends so, `csv` for one that rolls and ends so, and otherwise `json`"},
		{name: "roll", kind: texts, doc: "a time such as `10m`, a size such as `128MB`, or both: when files are written", unset: "`1m` for Parquet, S3 and a path with fields; otherwise it appends"},
		{name: "changes", kind: boolean, doc: "take [revisions](revisions.md), and give CSV and Parquet the columns `revision` and `revoked`", unset: "`false`"},
		{name: "timezone", doc: "the zone of the times in `path`", unset: "UTC"},
		{name: "verbatim", kind: boolean, doc: "for `csv`: put no `'` before text that a spreadsheet would take for a formula", unset: "`false`"},
	},
	add: addFileBolt,
}

func addFileBolt(d *declaration) (_ added, err error) {
	path, format, verbatim := d.text("path"), d.choice("format"), d.With.Get("verbatim").Bool()
	options := lake.SinkOptions{Path: path, Changes: d.With.Get("changes").Bool(), Store: storeOf(path)}
	if format == "" && endsIn(path, ".parquet") {
		format = "parquet"
	}
	rolls := format == "parquet" || d.With.Get("roll").IsSet() || lake.IsURL(path) || lake.HasFields(path)
	if format == "" && rolls && endsIn(path, ".csv", ".csv.gz", ".csv.zst") {
		format = "csv"
	}
	if verbatim && format != "csv" {
		return added{}, &conf.Problem{Key: "verbatim", Message: "only format csv takes verbatim"}
	}
	options.Format = map[string]lake.Format{"csv": lake.CSV(verbatim), "parquet": parquet.Format{}}[format]
	if options.Zone, err = instant.LoadZone(d.text("timezone")); err != nil {
		return added{}, blame("timezone", err)
	}
	for _, limit := range d.With.Get("roll").Texts() {
		if err := readRoll(limit, &options); err != nil {
			return added{}, blame("roll", err)
		}
	}
	for _, fields := range d.inputFields {
		if err := options.Check(fields); err != nil {
			return added{}, err
		}
	}
	switch {
	case rolls:
		d.rollsTo = options.Sample()
		c, err := lake.AddSink(d.topology, d.ID, d.Parallelism, options)
		return boltUnless(err, d, c)
	case format == "csv":
		return configureBolt(d, file.AddCSVSink(d.topology, d.ID, d.Parallelism, path, file.CSVOptions{Changes: options.Changes, Verbatim: verbatim})), nil
	}
	return configureBolt(d, file.AddSink(d.topology, d.ID, d.Parallelism, path)), nil
}

// checkNoRolledFeedback is checkNoFeedback for files that roll, whose names are not their bolt's path.
func (b *builder) checkNoRolledFeedback(d *declaration, t *conf.Topology) {
	if d.rollsTo == "" {
		return
	}
	for id := range t.Upstream(d.ID) {
		from := b.declared[id]
		if from == nil || from.Kind != conf.Spout || from.of.name != "file" {
			continue
		}
		if patterns := from.With.Get("paths").Texts(); !lake.IsURL(d.rollsTo) && file.Matches(patterns, d.rollsTo) && !file.Matches(patterns, d.text("path")) ||
			lake.IsURL(d.rollsTo) && slices.ContainsFunc(patterns, func(pattern string) bool { return s3.Matches(pattern, d.rollsTo) }) {
			d.With.Errorf("%s %q writes %s, which %q would read back as input; write it elsewhere", d.Kind, d.ID, d.text("path"), id)
		}
	}
}

// storeOf returns nil for the disk.
func storeOf(paths ...string) lake.Store {
	if slices.ContainsFunc(paths, lake.IsURL) {
		return s3.Store(s3.Config{})
	}
	return nil
}

func endsIn(path string, extensions ...string) bool {
	for _, extension := range extensions {
		if strings.HasSuffix(strings.ToLower(path), extension) {
			return true
		}
	}
	return false
}

// readRoll takes a size only with its B, since 10m is a time.
func readRoll(limit string, options *lake.SinkOptions) error {
	if size, err := humanize.ParseBytes(limit); err == nil && endsIn(limit, "b") && size > 0 && options.RollSize == 0 {
		options.RollSize = int(min(size, math.MaxInt64/2))
		return nil
	}
	if length, err := readDuration(limit); err == nil && length > 0 && options.RollTime == 0 && !strings.HasSuffix(limit, "M") {
		options.RollTime = length
		return nil
	}
	return fmt.Errorf("roll takes a time such as 30s, 10m or 1h, a size such as 500KB or 128MB, or a list of one of each, and not %q", limit)
}
