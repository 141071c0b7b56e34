// Package protobuf is the Protocol Buffers language for package schema.
package protobuf

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/connector/schema"
)

// Language is for a schema.Source.
var Language schema.Language = language{}

type language struct{}

func (language) Name() string { return "PROTOBUF" }

// builtIn has files that a registry lets schemas import without holding them, besides those of google/protobuf.
//
//go:embed imports
var builtIn embed.FS

// Load looks for an import beside each of the paths, and in the folders above those.
func (language) Load(files fs.FS, paths []string) (schema.Schema, error) {
	return compile(paths[0], func(name string) (string, error) {
		for _, near := range paths {
			if name == near {
				return schema.ReadFile(files, name)
			}
			for folder := near; folder != "." && folder != "/" && fs.ValidPath(name); {
				folder = path.Dir(folder)
				if text, err := schema.ReadFile(files, path.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) {
					return text, err
				}
			}
		}
		return "", fs.ErrNotExist
	})
}

func (language) Compile(documents []schema.Document) (schema.Schema, error) {
	return compile(documents[len(documents)-1].Name, func(name string) (string, error) {
		if i := slices.IndexFunc(documents, func(d schema.Document) bool { return d.Name == name }); i >= 0 {
			return documents[i].Text, nil
		}
		return "", fs.ErrNotExist
	})
}

type compiled struct {
	file protoreflect.FileDescriptor
	// texts has the files that are not built in.
	texts map[string]string
}

func compile(name string, read func(name string) (string, error)) (*compiled, error) {
	c := &compiled{texts: map[string]string{}}
	var mu sync.Mutex
	resolve := func(name string) (protocompile.SearchResult, error) {
		mu.Lock()
		defer mu.Unlock()
		text, err := read(name)
		if err == nil {
			if c.texts[name] = text; len(c.texts) > schema.MaxDocuments {
				err = fmt.Errorf("the schema has more than the limit of %d files", schema.MaxDocuments)
			}
		} else if own, missing := schema.ReadFile(builtIn, "imports/"+name); missing == nil {
			text, err = own, nil
		} else if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("there is no file %s", name)
		}
		return protocompile.SearchResult{Source: strings.NewReader(text)}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	c.file = files[0]
	return c, nil
}

func (c *compiled) Documents() (documents []schema.Document) {
	seen := map[string]bool{}
	var add func(file protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		d := schema.Document{Name: file.Path(), Text: c.texts[file.Path()]}
		for i := range file.Imports().Len() {
			imported := file.Imports().Get(i)
			if _, own := c.texts[imported.Path()]; !own {
				continue
			} else if d.Refers = append(d.Refers, imported.Path()); !seen[imported.Path()] {
				seen[imported.Path()] = true
				add(imported.FileDescriptor)
			}
		}
		documents = append(documents, d)
	}
	add(c.file)
	return documents
}

// allMessages lists some messages, and those that are declared within them.
func allMessages(messages protoreflect.MessageDescriptors) (all []protoreflect.MessageDescriptor) {
	for i := range messages.Len() {
		if m := messages.Get(i); !m.IsMapEntry() {
			all = append(append(all, m), allMessages(m.Messages())...)
		}
	}
	return all
}

// Named takes "" for the one message at the top of the file that is no part of another.
func (c *compiled) Named(name string) (schema.Type, error) {
	all, used := allMessages(c.file.Messages()), map[protoreflect.FullName]bool{}
	var names []string
	for _, m := range all {
		names = append(names, string(m.FullName()))
		for _, f := range fieldsOf(m) {
			if f.IsMap() {
				f = f.MapValue()
			}
			if part := f.Message(); part != nil && part.FullName() != m.FullName() {
				used[part.FullName()] = true
			}
		}
	}
	found := slices.DeleteFunc(all, func(m protoreflect.MessageDescriptor) bool {
		if name == "" {
			_, nested := m.Parent().(protoreflect.MessageDescriptor)
			return nested || used[m.FullName()]
		}
		return !strings.HasSuffix("."+string(m.FullName()), "."+name)
	})
	switch {
	case len(found) == 1:
		return messageType{found[0]}, nil
	case len(names) == 0:
		return nil, errors.New("the schema has no message")
	}
	return nil, errors.New("say with message which one of these is meant: " + strings.Join(names, ", "))
}

// Cut follows a list of places down from the top of the file.
func (c *compiled) Cut(framed string) (_ schema.Type, _ string, err error) {
	head := []byte(framed[:min(len(framed), 3*record.MaxDepth)])
	places, rest, err := new(sr.ConfluentHeader).DecodeIndex(head, record.MaxDepth)
	if err != nil {
		return nil, "", errors.New("its id is not followed by the place of a message")
	}
	var found messageType
	within := c.file.Messages()
	for _, place := range places {
		if place < 0 || place >= within.Len() {
			return nil, "", fmt.Errorf("it has no message at the place %v", places)
		}
		found.MessageDescriptor = within.Get(place)
		within = found.Messages()
	}
	return found, framed[len(head)-len(rest):], nil
}

type messageType struct{ protoreflect.MessageDescriptor }

func (t messageType) Index() (places []int) {
	for d := protoreflect.Descriptor(t.MessageDescriptor); d.Parent() != nil; d = d.Parent() {
		places = slices.Insert(places, 0, d.Index())
	}
	return places
}

func (t messageType) Fields() (fields []schema.Field) {
	for _, f := range fieldsOf(t.MessageDescriptor) {
		fields = append(fields, schema.Field{Name: string(f.Name()), Type: galeType(f), Required: f.Cardinality() == protoreflect.Required})
	}
	return fields
}

func fieldsOf(m protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	fields := make([]protoreflect.FieldDescriptor, m.Fields().Len())
	for i := range fields {
		fields[i] = m.Fields().Get(i)
	}
	return fields
}
