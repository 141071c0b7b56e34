package builtin

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/connector/parquet"
	"github.com/gale/gale/exec/tuple/instant"
)

var fileBolt = componentType{
	kind: conf.Bolt, name: "file",
	summary: "Writes tuples to files, exactly once. It appends to one file, or writes [files that roll](files.md).",
	options: []option{
		{name: "path", doc: "the file, whose folders are made if missing. It may have `{field}` and `{field:LAYOUT}`, or begin `s3://`"},
		{name: "format", choices: []string{"json", "csv", "parquet"}, doc: "JSON is one object a tuple and line", unset: "`parquet` for a path that ends so, `csv` for one that rolls and ends so, and otherwise `json`"},
		{name: "roll", kind: texts, doc: "a time such as `10m`, a size such as `128MB`, or both: when files are written", unset: "`1m` for Parquet, S3 and a path with fields; otherwise it appends"},
		{name: "changes", kind: boolean, doc: "take [revisions](revisions.md), and give CSV and Parquet the columns `revision` and `revoked`", unset: "`false`"},
		{name: "timezone", doc: "that of the times in `path`", unset: "UTC"},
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
		c, err := lake.AddSink(d.topology, d.ID, d.Parallelism, options)
		return boltUnless(err, d, c)
	case format == "csv":
		return configureBolt(d, file.AddCSVSink(d.topology, d.ID, d.Parallelism, path, file.CSVOptions{Changes: options.Changes, Verbatim: verbatim})), nil
	}
	return configureBolt(d, file.AddSink(d.topology, d.ID, d.Parallelism, path)), nil
}

func storeOf(string) lake.Store { return nil }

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
