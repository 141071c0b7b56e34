package avro

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/gale/gale/conf"
)

type kind uint8

const (
	nullKind kind = iota
	booleanKind
	intKind
	longKind
	floatKind
	doubleKind
	stringKind
	bytesKind
	fixedKind
	enumKind
	arrayKind
	mapKind
	recordKind
	unionKind
)

var kindNames = []string{"null", "boolean", "int", "long", "float", "double", "string", "bytes", "fixed", "enum", "array", "map", "record", "union"}

// node is a type, with its references followed. A type that contains itself is a cycle of nodes.
type node struct {
	kind    kind
	logical *logical
	// name is a full one.
	name    string
	aliases []string

	fields   []field
	symbols  []string
	branches []*node
	// items is the type of an array's items or a map's values.
	items *node
	// places finds a field or a symbol by its name.
	places map[string]int
	// otherwise is an enum's default, if it has one.
	otherwise              string
	size, precision, scale int
}

type field struct {
	name    string
	aliases []string
	typ     *node
	// fallback returns the default, encoded. It is nil if there is none.
	fallback func() (string, error)
}

// builder has the named types so far.
type builder map[string]*node

func (b builder) build(from *avro.SchemaNode, namespace string) (n *node, err error) {
	k := slices.Index(kindNames, strings.Replace(from.Type, "error", "record", 1))
	if named := b.find(from.Type, namespace); named != nil && from.Name == "" && from.Branches == nil && from.Items == nil && from.Values == nil {
		return named, nil
	} else if k < 0 {
		return nil, fmt.Errorf("there is no type %s", from.Type)
	}
	n = &node{kind: kind(k), aliases: from.Aliases, size: from.Size, precision: from.Precision, scale: from.Scale}
	if from.OkLogicalType() && (from.LogicalType != "uuid" || n.kind == fixedKind) {
		n.logical = logicals[from.LogicalType]
	}
	if n.kind == fixedKind || n.kind == enumKind || n.kind == recordKind {
		if n.name, n.places = from.Name, map[string]int{}; !strings.Contains(n.name, ".") && from.Namespace != "" {
			n.name = from.Namespace + "." + n.name
		}
		b[n.name], namespace = n, n.name[:max(0, strings.LastIndexByte(n.name, '.'))]
	}
	switch n.kind {
	case enumKind:
		n.symbols, n.otherwise = from.Symbols, from.EnumDefault
		for i, symbol := range n.symbols {
			n.places[symbol] = i
		}
	case arrayKind:
		n.items, err = b.build(from.Items, namespace)
	case mapKind:
		n.items, err = b.build(from.Values, namespace)
	case unionKind:
		n.branches = make([]*node, len(from.Branches))
		for i := 0; i < len(n.branches) && err == nil; i++ {
			n.branches[i], err = b.build(&from.Branches[i], namespace)
		}
	case recordKind:
		n.fields = make([]field, len(from.Fields))
		for i := 0; i < len(n.fields) && err == nil; i++ {
			f := &from.Fields[i]
			n.fields[i], n.places[f.Name] = field{name: f.Name, aliases: f.Aliases, fallback: fallbackOf(f)}, i
			n.fields[i].typ, err = b.build(&f.Type, namespace)
		}
	}
	return n, err
}

func (b builder) find(name, namespace string) *node {
	if n := b[namespace+"."+name]; n != nil && !strings.Contains(name, ".") {
		return n
	}
	return b[strings.TrimPrefix(name, ".")]
}

func fallbackOf(f *avro.SchemaField) func() (string, error) {
	if !f.HasDefault {
		return nil
	}
	return sync.OnceValues(func() (string, error) {
		// A record that lacks its one field is just that field's default.
		alone := avro.SchemaNode{Type: "record", Name: "gale.default.Alone", Fields: []avro.SchemaField{*f}}
		parsed, err := alone.Schema()
		if err != nil {
			return "", err
		}
		encoded, err := parsed.Encode(map[string]any{})
		return string(encoded), err
	})
}

func (n *node) String() string {
	switch {
	case n.logical != nil && n.precision > 0:
		return fmt.Sprintf("decimal(%d,%d)", n.precision, n.scale)
	case n.logical != nil:
		return n.logical.name
	case n.name != "":
		return n.name
	case n.kind != unionKind:
		return kindNames[n.kind]
	}
	names := make([]string, len(n.branches))
	for i, branch := range n.branches {
		names[i] = branch.String()
	}
	return "[" + strings.Join(names, ", ") + "]"
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (n *node) isNamed(name string) bool { return n.name == name || shortName(n.name) == name }

func (n *node) takesNull() bool {
	return n.kind == nullKind || slices.ContainsFunc(n.branches, (*node).takesNull)
}

var galeTypes = [unionKind + 1]conf.Type{
	booleanKind: conf.BoolType, intKind: conf.IntType, longKind: conf.IntType, floatKind: conf.FloatType, doubleKind: conf.FloatType,
	stringKind: conf.TextType, enumKind: conf.TextType, bytesKind: conf.BytesType, fixedKind: conf.BytesType,
	arrayKind: conf.ListType, mapKind: conf.MapType, recordKind: conf.MapType,
}

// galeType returns the type of its values that are not null, if they all have one.
func (n *node) galeType() conf.Type {
	if n.logical != nil {
		return n.logical.typ
	}
	common := galeTypes[n.kind]
	for _, branch := range n.branches {
		if t := branch.galeType(); common == "" {
			common = t
		} else if t != common && branch.kind != nullKind {
			return ""
		}
	}
	return common
}
