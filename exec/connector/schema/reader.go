package schema

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/tuple"
)

// Reader makes the formats for a parse bolt: give its NewFormat to parse.Options.
type Reader struct {
	Source
	// own is the type from the files, if there are some. All records are then read as that.
	own    Type
	fields []string
	paths  [][]string
	types  conf.Types
}

// NewReader returns a reader of some fields, in which dots reach into nested values. With a schema's file they may be left out, and are then all of its own.
func NewReader(source Source, fields ...string) (_ *Reader, err error) {
	r := &Reader{Source: source, fields: fields, types: conf.Types{}}
	if _, r.own, err = source.load(); err != nil {
		return nil, err
	}
	var known []string
	switch {
	case r.own != nil:
		for _, field := range r.own.Fields() {
			known, r.types[field.Name] = append(known, field.Name), field.Type
		}
	case len(fields) == 0:
		return nil, problem("registry", errors.New("a registry's schemas can change, so name the fields to emit, or give a schema to read records as"))
	case source.Message != "":
		return nil, problem("message", errors.New("message needs a schema; with a registry alone, each record names its own type"))
	}
	if len(fields) == 0 {
		r.fields = known
	}
	for _, field := range r.fields {
		path := strings.Split(field, ".")
		if r.paths = append(r.paths, path); r.own != nil && !slices.Contains(known, path[0]) {
			return nil, problem("fields", errors.New(conf.NoSuchField("the schema", path[0], known)))
		}
	}
	return r, nil
}

// NewFormat returns one task's format.
func (r *Reader) NewFormat() parse.Format {
	return &format{Reader: r, ctx: context.Background(), fetched: map[uint32]fetched{}, decoders: map[Type]Decoder{}}
}

type format struct {
	*Reader
	ctx      context.Context
	fetched  map[uint32]fetched
	decoders map[Type]Decoder
}

// fetched is what the registry said of an id. Unless until is zero, it is asked again after that.
type fetched struct {
	Schema
	err   error
	until time.Time
}

const (
	// headerSize is that of a zero byte and a schema's id.
	headerSize = 5
	// mostCached schemas make a task forget them all.
	mostCached = 1000
)

func (f *format) Fields() []string         { return f.fields }
func (f *format) Open(ctx context.Context) { f.ctx = ctx }

func (f *format) Types() conf.Types {
	types := conf.Types{}
	for _, field := range f.fields {
		types[field] = f.types[field]
	}
	return types
}

func (f *format) Parse(text string, row *tuple.Row) error {
	values, err := f.decode(text)
	if err != nil {
		return err
	}
	found := false
	for _, path := range f.paths {
		value, has := values[path[0]]
		row.Any(reach(value, path[1:]))
		found = found || has
	}
	if _, err := row.Encoded(); err != nil {
		return err
	} else if !found { // it would pass as a row of nulls
		return fmt.Errorf("it has none of the fields %s", strings.Join(f.fields, ", "))
	}
	return nil
}

// reach returns what some keys and places lead to, or nil.
func reach(value any, path []string) any {
	for _, step := range path {
		switch within := value.(type) {
		case map[string]any:
			value = within[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(within) {
				return nil
			}
			value = within[i]
		default:
			return nil
		}
	}
	return value
}

func (f *format) decode(text string) (map[string]any, error) {
	isFramed := len(text) >= headerSize && text[0] == 0
	if f.Registry.URL == "" {
		values, err := f.decodeAs(f.own, text)
		if err != nil && isFramed {
			err = fmt.Errorf("%w; if it starts with the id of its schema, give the registry", err)
		}
		return values, err
	} else if !isFramed {
		return nil, errors.New("it does not start with a zero byte and the id of its schema, as a registry's records do")
	}
	id := binary.BigEndian.Uint32([]byte(text[1:headerSize]))
	values, err := f.decodeBy(id, text[headerSize:])
	if err != nil {
		return nil, fmt.Errorf("schema %d: %w", id, err)
	}
	return values, nil
}

func (f *format) decodeBy(id uint32, framed string) (map[string]any, error) {
	s, known := f.fetched[id]
	if !known || !s.until.IsZero() && time.Now().After(s.until) {
		s = f.fetch(id)
	}
	if s.err != nil {
		return nil, s.err
	}
	written, record, err := s.Cut(framed)
	if err != nil {
		return nil, err
	}
	return f.decodeAs(written, record)
}

func (f *format) decodeAs(written Type, record string) (_ map[string]any, err error) {
	decoder := f.decoders[written]
	if decoder == nil {
		as := f.own
		if as == nil {
			as = written
		}
		if decoder, err = as.Decoder(written); err != nil {
			return nil, err
		}
		f.decoders[written] = decoder
	}
	return decoder(record)
}

func (f *format) fetch(id uint32) (s fetched) {
	if id > 1<<31-1 { // a registry would take it for a bad request
		return fetched{err: errors.New("no schema has such an id")}
	}
	s.err = f.Registry.ask(f.ctx, func(ctx context.Context, client *sr.Client) error {
		top, err := client.SchemaByID(ctx, int(id))
		if err == nil {
			s.Schema, err = compile(ctx, client, f.Language, top)
		}
		return err
	})
	if cause, ok := errors.AsType[unusable](s.err); ok {
		s.err = cause
	} else if lacks(s.err) {
		s.until = time.Now().Add(time.Second)
	} else if s.err != nil {
		return fetched{err: parse.Outage{Err: s.err}}
	}
	if len(f.fetched) >= mostCached {
		clear(f.fetched)
		clear(f.decoders)
	}
	f.fetched[id] = s
	return s
}
