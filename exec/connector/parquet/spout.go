package parquet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddSpout adds a reliable spout of the rows of Parquet files. A field is a column, or else a folder of the form FIELD=VALUE, or else null.
// With no fields, they are the columns that the first and the newest file have when the topology is submitted.
func AddSpout(t *topology.Topology, id string, parallelism int, options lake.SpoutOptions, fields ...string,
) (*topology.Component[topology.None, topology.Tuple], error) {
	chosen := len(fields) > 0
	if !chosen {
		found, err := t.Discover(id+" columns", func() (string, error) { return findColumns(options) })
		if err == nil {
			err = json.Unmarshal([]byte(found), &fields)
		}
		if err != nil {
			return nil, &conf.Problem{Component: id, Key: "paths", Message: fmt.Sprintf("its fields are the files' columns, unless you list them as `fields`, and %v", err)}
		}
	}
	return lake.AddSpout(t, id, parallelism, options, fields, func(task *topology.Task) (lake.Opener, error) {
		warned := chosen
		return func(file lake.File, content io.ReaderAt, from lake.Place) (lake.Scanner, error) {
			s, err := newScanner(content, file.Size)
			if err != nil {
				return nil, err
			}
			if left := s.choose(fields, file.Path); len(left) > 0 && !warned {
				warned = true
				task.Log().Warn("a file has columns that the spout does not emit; swap the topology, or list its fields", "file", file.Path, "columns", left)
			}
			if !slices.ContainsFunc(s.fields, func(n *node) bool { return n != nil }) {
				return nil, fmt.Errorf("it has none of the columns %s", strings.Join(fields, ", "))
			}
			return s, s.seek(from.Offset)
		}, nil
	})
}

// choose finds each field's column, whose name may differ in letter case, and returns the columns that are left.
func (s *scanner) choose(fields []string, path string) (left []string) {
	columns := slices.Clone(s.schema.root.children)
	s.fields, s.constants = make([]*node, len(fields)), make([]tuple.Value, len(fields))
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for i, field := range fields {
			if at := slices.IndexFunc(columns, func(n *node) bool { return same(n.Name, field) }); at >= 0 && s.fields[i] == nil {
				s.fields[i] = columns[at]
				columns = slices.Delete(columns, at, at+1)
			}
		}
	}
	folders := strings.Split(path, "/")
	for _, folder := range folders[:len(folders)-1] {
		name, escaped, _ := strings.Cut(folder, "=")
		if i := slices.Index(fields, name); i >= 0 && escaped != "" && escaped != lake.NullName {
			text, err := url.PathUnescape(escaped)
			if err != nil {
				text = escaped
			}
			s.constants[i], _ = tuple.ValueOf(tuple.Untyped(text)) // text cannot fail
		}
	}
	for _, n := range columns {
		left = append(left, n.Name)
	}
	return left
}

// mostLookedAt bounds the files among which the newest is looked for.
const mostLookedAt = 5000

// findColumns returns their names as JSON. It passes over files that it cannot read, such as those that are still being written.
func findColumns(options lake.SpoutOptions) (string, error) {
	var names []string
	var failure error
	add := func(file lake.File, open func() (lake.Reader, error)) {
		found, err := columnsOf(file, open)
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s cannot be read: %w", file.Path, err)
		}
		for _, name := range found {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	var newest lake.File
	count := 0
	err := options.Each(func(file lake.File, open func() (lake.Reader, error)) bool {
		if len(names) == 0 {
			add(file, open)
		} else if !file.Modified.Before(newest.Modified) {
			newest = file
		}
		count++
		return count < mostLookedAt
	})
	if err == nil && newest.Path != "" {
		err = lake.SpoutOptions{Paths: []string{newest.Path}, Store: options.Store}.Each(func(file lake.File, open func() (lake.Reader, error)) bool {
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

func columnsOf(file lake.File, open func() (lake.Reader, error)) (names []string, _ error) {
	content, err := open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	s, err := newScanner(content, file.Size)
	if err != nil {
		return nil, err
	}
	return s.choose(nil, ""), nil
}
