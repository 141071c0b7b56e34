// Package parse has bolts that take a field of text apart: into named fields, or into words.
package parse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Format reads one kind of text. The values that it finds in one text must not depend on those before.
type Format interface {
	Fields() []string
	// Parse adds a value for each field to row, or says what is wrong with the text.
	Parse(text string, row *tuple.Row) error
}

// typedFormat is a Format that knows the types of its fields.
type typedFormat interface{ types() conf.Types }

// Binary is a Format whose records are bytes, so that none is blank. Null is a tombstone, and is not given to Parse.
type Binary interface {
	Format
	Types() conf.Types
	// Open gives it the context of its task.
	Open(ctx context.Context)
}

// Outage is the error of a Format that cannot read a record just now. It is asked again, for as long as it takes.
type Outage struct{ Err error }

func (o Outage) Error() string { return o.Err.Error() }
func (o Outage) Unwrap() error { return o.Err }

func typesOf(format Format) conf.Types {
	switch f := format.(type) {
	case typedFormat:
		return f.types()
	case Binary:
		return f.Types()
	}
	return conf.Types{}
}

func allUntyped(fields []string) conf.Types {
	types := conf.Types{}
	for _, field := range fields {
		types[field] = conf.UntypedType
	}
	return types
}

// ErrNoRecord is what a Format says of text that is sound and holds no record, such as a header.
var ErrNoRecord = errors.New("the text holds no record")

// Options say what a bolt parses.
type Options struct {
	// Field holds the text. The default is the input's first.
	Field string
	// NewFormat makes each task's Format. Combined is one such function.
	NewFormat func() Format
	// Keep lists the input's fields to emit after the format's, unless one of those has the same name.
	Keep []string
	// Header, if set, is the input's field that has the header by which CSV finds its columns.
	Header string
	// Tombstones has a Binary format emit nulls for a null, which is otherwise passed over.
	Tombstones bool
}

// Add adds a bolt that emits a tuple for each text. It rejects text that does not parse, unless it is blank.
func Add(t *topology.Topology, id string, parallelism int, options Options,
	inputs ...topology.Input[topology.Tuple],
) *topology.Component[topology.Tuple, topology.Tuple] {
	format := options.NewFormat()
	fields := slices.Clone(format.Fields())
	parsed := len(fields)
	for _, name := range options.Keep {
		if !slices.Contains(fields, name) {
			fields = append(fields, name)
		}
	}
	var newParser func() *parser
	newParser = func() *parser {
		return &parser{field: options.Field, format: converting(options.NewFormat()), keep: fields[parsed:], header: options.Header,
			tombstones: options.Tombstones, another: newParser}
	}
	var does []string
	if parallelism != 1 && needsOneTask(format, options.Header) {
		parallelism, does = 1, []string{"runs as one task, so that no row can pass a header; with `columns: position` or `no-header` it may have more"}
	}
	return topology.AddBolt(t, id, parallelism, newParser, inputs...).Does(does...).Outputs(fields...).Passes(fields[parsed:], typesOf(format)).Converts().Stateless().PassesRevisions()
}

type parser struct {
	field              string
	format             *converter
	keep               []string
	header             string
	row                tuple.Row
	binary, tombstones bool
	// origin has the note and the header that the format was last given.
	origin  [2]string
	another func() *parser
}

func (p *parser) Open(task *topology.Task) error {
	if format, ok := p.format.Format.(Binary); ok {
		p.binary = true
		format.Open(task.Context())
	}
	return nil
}

func (p *parser) parse(text, note, header string, row *tuple.Row) error {
	if note != p.origin[0] || header != p.origin[1] {
		p.origin = [2]string{note, header}
		p.format.from(originOf(note, header))
	}
	return p.format.Parse(text, row)
}

func (p *parser) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	text, note, err := textOf(in, p.field)
	if err != nil {
		return topology.Reject(err)
	}
	header, _ := in.Field(p.header).Text()
	if p.row.Reset(); p.binary && in.At(textField(in.Fields(), p.field)).Kind() == tuple.Nil {
		if !p.tombstones {
			return nil
		}
		for range p.format.Fields() {
			p.row.Nil()
		}
	} else if err := p.parse(text, note, header, &p.row); err != nil {
		if errors.Is(err, ErrNoRecord) || !p.binary && strings.TrimSpace(text) == "" {
			return nil
		} else if _, ok := errors.AsType[Outage](err); ok {
			return topology.Unavailable(err)
		}
		return topology.Reject(err)
	}
	for _, name := range p.keep {
		p.row.Value(in.Field(name))
	}
	out.EmitRow(&p.row)
	return nil
}

// textOf returns the text in a field, or in the first if field is "", with any note that a file spout gave it. Null is blank.
func textOf(in topology.Tuple, field string) (text, note string, _ error) {
	index := textField(in.Fields(), field)
	if index < 0 {
		return "", "", errors.New(conf.NoSuchField("the input", field, in.Fields()))
	}
	value := in.At(index)
	text, note, ok := notedText(value)
	if !ok {
		return "", "", fmt.Errorf("field %q is of type %s, not text", in.Fields()[index], value.Kind())
	}
	return text, note, nil
}

func notedText(value tuple.Value) (text, note string, ok bool) {
	if text, ok = value.Text(); !value.IsUntyped() {
		note, _ = value.Note().Text()
	}
	return text, note, ok || value.Kind() == tuple.Nil
}
