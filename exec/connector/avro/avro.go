// Package avro is the Avro language for package schema.
//
// A library checks the schemas. Records are read and written here, since the library's values lose a decimal's places,
// and nothing in it bounds what one record may allocate.
package avro

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/gale/gale/exec/connector/schema"
)

// Language is for a schema.Source.
var Language schema.Language = language{}

type language struct{}

func (language) Name() string { return "AVRO" }

// Load takes the files after the first in any order.
func (language) Load(files fs.FS, paths []string) (schema.Schema, error) {
	var documents []schema.Document
	for _, path := range slices.Backward(paths) {
		text, err := schema.ReadFile(files, path)
		if err != nil {
			return nil, err
		} else if strings.TrimSpace(text) == "" {
			return nil, fmt.Errorf("%s is empty", path)
		}
		documents = append(documents, schema.Document{Name: path, Text: text})
	}
	return language{}.Compile(documents)
}

func (language) Compile(documents []schema.Document) (schema.Schema, error) {
	var cache avro.SchemaCache
	top, waiting := documents[len(documents)-1], slices.Clone(documents[:len(documents)-1])
	for len(waiting) > 0 {
		var failure error
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(d schema.Document) bool {
			_, err := cache.Parse(d.Text)
			if err != nil {
				failure = fmt.Errorf("%s: %w", d.Name, err)
			}
			return err == nil
		})
		if len(waiting) == before {
			return nil, failure
		}
	}
	parsed, err := cache.Parse(top.Text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", top.Name, err)
	}
	root, err := (builder{}).build(parsed.Root(), "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", top.Name, err)
	}
	return &compiled{text: parsed.String(), whole: &recordType{node: root}}, nil
}

type compiled struct {
	// text defines every type that it uses.
	text  string
	whole *recordType
}

func (c *compiled) Documents() []schema.Document { return []schema.Document{{Text: c.text}} }

func (c *compiled) Cut(framed string) (schema.Type, string, error) { return c.whole, framed, nil }

// Named finds a branch of a schema that is a union of records.
func (c *compiled) Named(name string) (schema.Type, error) {
	root := c.whole.node
	if name == "" || root.isNamed(name) {
		return c.whole, nil
	}
	var names []string
	for i, branch := range root.branches {
		if names = append(names, branch.String()); branch.isNamed(name) {
			return &recordType{node: branch, union: root, branch: i}, nil
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the schema is no union, and its one type is " + root.String())
	}
	return nil, fmt.Errorf("the schema has no type %s; it has %s", name, strings.Join(names, ", "))
}

// recordType is a whole schema or, if union is set, one branch of that.
type recordType struct {
	*node
	union  *node
	branch int
}

const loneField = "value"

func (t *recordType) Index() []int { return nil }

// Fields gives a union those of all its records.
func (t *recordType) Fields() (fields []schema.Field) {
	alternatives := t.branches
	if t.kind != unionKind {
		alternatives = []*node{t.node}
	}
	places := map[string]int{}
	add := func(f schema.Field) {
		if i, known := places[f.Name]; !known {
			places[f.Name], fields = len(fields), append(fields, f)
		} else if fields[i].Type != f.Type {
			fields[i].Type = ""
		}
	}
	for _, n := range alternatives {
		for _, f := range n.fields {
			add(schema.Field{Name: f.name, Type: f.typ.galeType(), Required: t.kind == recordKind && f.fallback == nil && !f.typ.takesNull()})
		}
		if n.kind != recordKind && n.kind != nullKind {
			add(schema.Field{Name: loneField, Type: n.galeType()})
		}
	}
	return fields
}
