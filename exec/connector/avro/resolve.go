package avro

import (
	"fmt"
	"slices"
)

// pair is the type that a value was written as, and the one that it is read as.
type pair struct{ written, read *node }

// resolver has Avro's rules for reading one type as another. It keeps its answers.
type resolver struct {
	types   map[pair]*node
	layouts map[pair]*layout
}

// promotions has the other kinds that each may be read as.
var promotions = map[kind][]kind{
	intKind: {longKind, floatKind, doubleKind}, longKind: {floatKind, doubleKind}, floatKind: {doubleKind},
	stringKind: {bytesKind}, bytesKind: {stringKind},
}

// likeness is 0 if a type that is no union cannot be read as another. Of a union's branches, the first with the highest is chosen.
func likeness(written, read *node) int {
	switch {
	case written.logical != nil && read.logical != nil && written.logical.family != read.logical.family:
		return 0
	case written.kind != read.kind:
		if slices.Contains(promotions[written.kind], read.kind) {
			return 1
		}
	case written.kind == fixedKind && written.size != read.size:
	case written.name == read.name:
		return 3
	case shortName(written.name) == shortName(read.name),
		slices.ContainsFunc(read.aliases, func(alias string) bool { return shortName(alias) == shortName(written.name) }):
		return 2
	}
	return 0
}

// choose returns the reader's type, or its branch, for a value of a type that is no union.
func (r *resolver) choose(written, read *node) (*node, error) {
	if written == read {
		return read, nil
	}
	chosen, known := r.types[pair{written, read}]
	if !known {
		best := 0
		for _, candidate := range append([]*node{read}, read.branches...) {
			if score := likeness(written, candidate); score > best {
				chosen, best = candidate, score
			}
		}
		r.types[pair{written, read}] = chosen
	}
	if chosen == nil {
		return nil, fmt.Errorf("it was written as %s, which cannot be read as %s", written, read)
	}
	return chosen, nil
}

// layout says how one record is read as another.
type layout struct {
	// targets has the reader's field for each of the writer's, or nil. Missing has the reader's others.
	targets, missing []*field
}

func (r *resolver) layoutOf(written, read *node) *layout {
	l := r.layouts[pair{written, read}]
	if l != nil {
		return l
	}
	l = &layout{targets: make([]*field, len(written.fields))}
	var unnamed []*field
	for i := range read.fields {
		if place, ok := written.places[read.fields[i].name]; ok {
			l.targets[place] = &read.fields[i]
		} else {
			unnamed = append(unnamed, &read.fields[i])
		}
	}
	for _, f := range unnamed {
		i := slices.IndexFunc(f.aliases, func(alias string) bool {
			place, ok := written.places[alias]
			return ok && l.targets[place] == nil
		})
		if i >= 0 {
			l.targets[written.places[f.aliases[i]]] = f
		} else {
			l.missing = append(l.missing, f)
		}
	}
	r.layouts[pair{written, read}] = l
	return l
}
