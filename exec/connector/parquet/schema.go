package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gale/gale/exec/tuple"
)

// node is a field of a file's schema.
type node struct {
	*format.SchemaElement
	children []*node
	// definition and repetition are the levels at which it is there, and at which it repeats.
	definition, repetition uint64
	// Its leaves are the columns from first up to end.
	first, end int
}

func (n *node) isLeaf() bool   { return len(n.children) == 0 }
func (n *node) repeated() bool { return n.RepetitionType.V == format.Repeated }

func (n *node) converted(types ...deprecated.ConvertedType) bool {
	for _, t := range types {
		if n.ConvertedType.Valid && n.ConvertedType.V == t {
			return true
		}
	}
	return false
}

// wraps reports whether it has only one child, which repeats, as lists and maps have.
func (n *node) wraps() bool { return len(n.children) == 1 && n.children[0].repeated() }

func (n *node) isList() bool {
	_, logical := n.LogicalType.Value.(*format.ListType)
	return n.wraps() && (logical || n.converted(deprecated.List))
}

func (n *node) isMap() bool {
	_, logical := n.LogicalType.Value.(*format.MapType)
	return n.wraps() && len(n.children[0].children) == 2 && (logical || n.converted(deprecated.Map, deprecated.MapKeyValue))
}

// item returns a list's. In the lists of older writers, the group that repeats is the item itself.
func (n *node) item() *node {
	repeats := n.children[0]
	if len(repeats.children) != 1 || repeats.wraps() || repeats.Name == "array" || repeats.Name == n.Name+"_tuple" {
		return repeats
	}
	return repeats.children[0]
}

// schema is a file's tree of fields.
type schema struct {
	root   *node
	leaves []*node
	rest   []format.SchemaElement
}

func readSchema(elements []format.SchemaElement) (s schema, err error) {
	if len(elements) > maxColumns {
		return s, fmt.Errorf("it has more than the limit of %d columns", maxColumns)
	}
	s.rest = elements
	s.root, err = s.take(nil, 0)
	return s, err
}

func (s *schema) take(parent *node, depth int) (*node, error) {
	if len(s.rest) == 0 {
		return nil, fmt.Errorf("%w: its schema is cut short", errDamaged)
	} else if depth > tuple.MaxDepth {
		return nil, fmt.Errorf("its schema is deeper than the limit of %d levels", tuple.MaxDepth)
	}
	n := &node{SchemaElement: &s.rest[0], first: len(s.leaves)}
	if s.rest = s.rest[1:]; parent != nil {
		if n.definition, n.repetition = parent.definition, parent.repetition; n.RepetitionType.V != format.Required {
			n.definition++
		}
		if n.repeated() {
			n.repetition++
		}
	}
	for range n.NumChildren.V {
		child, err := s.take(n, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	if n.isLeaf() && parent != nil {
		if !n.Type.Valid {
			return nil, fmt.Errorf("%w: its column %q has no type", errDamaged, n.Name)
		}
		s.leaves = append(s.leaves, n)
	}
	n.end = len(s.leaves)
	return n, nil
}
