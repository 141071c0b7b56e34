package lake

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// TableScanner is a Scanner of a file that names its own columns. Its offsets count rows.
type TableScanner interface {
	Scanner
	Columns() []string
	// Begin comes before the first Next.
	Begin(chosen Choice, from int64) error
}

// OpenTable is an Opener that reads only as far as the columns.
type OpenTable func(file File, content io.ReaderAt) (TableScanner, error)

// Choice has each field's place among a file's columns. Where that is -1, the field has its value in Constants.
type Choice struct {
	Columns   []int
	Constants []tuple.Value
}

// AddTableSpout adds a reliable spout of files' rows. A field is a column, or else a folder of the form FIELD=VALUE, or else null.
// With no fields, they are the columns that the first and the newest file have when the topology is submitted.
func AddTableSpout(t *topology.Topology, id string, parallelism int, options SpoutOptions, fields []string, format OpenTable,
) (*topology.Component[topology.None, topology.Tuple], error) {
	listed := len(fields) > 0
	if !listed {
		found, err := t.Discover(id+" columns", func() (string, error) { return findColumns(options, format) })
		if err == nil {
			err = json.Unmarshal([]byte(found), &fields)
		}
		if err != nil {
			return nil, &conf.Problem{Component: id, Key: "paths", Message: fmt.Sprintf("its fields are the files' columns, unless you list them as `fields`, and %v", err)}
		}
	}
	return AddSpout(t, id, parallelism, options, fields, func(task *topology.Task) (Opener, error) {
		warned := listed
		return func(file File, content io.ReaderAt, from Place) (Scanner, error) {
			s, err := format(file, content)
			if err != nil {
				return nil, err
			}
			chosen, left := Choose(fields, s.Columns(), file.Path)
			if len(left) > 0 && !warned {
				warned = true
				task.Log().Warn("a file has columns that the spout does not emit; swap the topology, or list its fields", "file", file.Path, "columns", left)
			}
			if slices.Max(chosen.Columns) < 0 {
				return nil, fmt.Errorf("it has none of the columns %s", strings.Join(fields, ", "))
			}
			return s, s.Begin(chosen, from.Offset)
		}, nil
	})
}

// Choose finds each field's column, whose name may differ in letter case, and returns the columns that are left.
func Choose(fields, columns []string, path string) (c Choice, left []string) {
	c = Choice{Columns: slices.Repeat([]int{-1}, len(fields)), Constants: make([]tuple.Value, len(fields))}
	taken := make([]bool, len(columns))
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for i, field := range fields {
			for at := 0; at < len(columns) && c.Columns[i] < 0; at++ {
				if !taken[at] && same(columns[at], field) {
					c.Columns[i], taken[at] = at, true
				}
			}
		}
	}
	folders := strings.Split(path, "/")
	for _, folder := range folders[:len(folders)-1] {
		name, escaped, _ := strings.Cut(folder, "=")
		if i := slices.Index(fields, name); i >= 0 && escaped != "" && escaped != NullName {
			text, err := url.PathUnescape(escaped)
			if err != nil {
				text = escaped
			}
			c.Constants[i], _ = tuple.ValueOf(tuple.Untyped(text)) // text cannot fail
		}
	}
	for at, name := range columns {
		if !taken[at] {
			left = append(left, name)
		}
	}
	return c, left
}

// mostLookedAt bounds the files among which the newest is looked for.
const mostLookedAt = 5000

// findColumns returns their names as JSON. It passes over files that it cannot read, such as those that are still being written.
func findColumns(options SpoutOptions, format OpenTable) (string, error) {
	var names []string
	var failure error
	add := func(file File, open func() (Reader, error)) {
		found, err := columnsOf(file, open, format)
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s cannot be read: %w", file.Path, err)
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	var newest File
	count := 0
	err := options.Each(func(file File, open func() (Reader, error)) bool {
		if len(names) == 0 {
			add(file, open)
		} else if !file.Modified.Before(newest.Modified) {
			newest = file
		}
		count++
		return count < mostLookedAt
	})
	if err == nil && newest.Path != "" {
		err = SpoutOptions{Paths: []string{newest.Path}, Store: options.Store}.Each(func(file File, open func() (Reader, error)) bool {
			add(file, open)
			return false
		})
	}
	switch {
	case len(names) > 0:
		encoded, err := json.Marshal(names)
		return string(encoded), err
	case err != nil || failure != nil:
		return "", errors.Join(err, failure)
	}
	return "", fmt.Errorf("no file with columns matches %s", strings.Join(options.Paths, " or "))
}

func columnsOf(file File, open func() (Reader, error), format OpenTable) ([]string, error) {
	content, err := open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	s, err := format(file, content)
	if err != nil {
		return nil, err
	}
	return s.Columns(), nil
}
