// Package schema reads and writes records by a schema, which is in files or in a Confluent-style registry.
// Packages avro and protobuf have the languages.
package schema

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/tuple"
)

// Source says where schemas come from. It needs Paths, a Registry, or both.
type Source struct {
	Language Language
	// Paths names the schema's file in Files, and then any files that define types which it uses. An embed.FS travels with a Go program.
	Files fs.FS
	Paths []string
	// Message names the type of record, where a schema has several.
	Message string
	// With a Registry, each record starts with the id of its schema.
	Registry Registry
}

// Language is a way to write schemas.
type Language interface {
	// Name is the registry's name for it.
	Name() string
	// Load reads a schema from files.
	Load(files fs.FS, paths []string) (Schema, error)
	// Compile makes a schema of the last of some documents. Each comes after those that it refers to.
	Compile(documents []Document) (Schema, error)
}

// Document is the text of a schema.
type Document struct {
	// Name is the one by which others refer to it.
	Name, Text string
	Refers     []string
}

// Schema describes one or more types of record.
type Schema interface {
	// Documents returns what a registry must hold, in the order that Compile takes.
	Documents() []Document
	// Named returns a type or, for "", the only one that could be meant.
	Named(name string) (Type, error)
	// Cut takes what follows a schema's id, and returns the record with its type.
	Cut(framed string) (_ Type, record string, _ error)
}

// Type is a type of record. A type that has no fields of its own, such as a string, has the one field value.
type Type interface {
	Fields() []Field
	// Index is what follows the schema's id, to say that a record is of this type.
	Index() []int
	// Decoder returns a function, for one goroutine, that reads what was written as another type of the same language.
	Decoder(written Type) (Decoder, error)
	// Append encodes a value. Of a map, it leaves out the keys for which the type has no field.
	Append(buf []byte, v tuple.Value) ([]byte, error)
}

// Decoder returns a record's fields, as values that a tuple can carry.
type Decoder func(record string) (map[string]any, error)

// Field is one of a Type's.
type Field struct {
	Name string
	Type conf.Type
	// Required means that no record can be written without it.
	Required bool
}

// Limits on one schema.
const (
	MaxDocument  = 1 << 20
	MaxDocuments = 100
)

// ReadFile reads one of a schema's files, within the limit.
func ReadFile(files fs.FS, path string) (string, error) {
	file, err := files.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(bom.NewReader(file), MaxDocument+1))
	text := string(raw)
	if len(text) > MaxDocument {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxDocument>>20)
	}
	return text, err
}

// load checks the source, and reads its files if it has some.
func (s Source) load() (_ Schema, _ Type, err error) {
	switch {
	case s.Language == nil || len(s.Paths) > 0 && s.Files == nil:
		return nil, nil, errors.New("a source of schemas needs a Language, and Files for its Paths")
	case s.Registry.URL == "" && len(s.Paths) == 0:
		return nil, nil, &conf.Problem{Key: "format", Message: "format " + strings.ToLower(s.Language.Name()) + " needs a schema, a registry, or both"}
	case len(s.Paths) > MaxDocuments:
		return nil, nil, problem("schema", errTooMany)
	}
	if _, err := s.Registry.locate(); s.Registry != (Registry{}) && err != nil {
		return nil, nil, problem("registry", err)
	}
	if len(s.Paths) == 0 {
		return nil, nil, nil
	}
	loaded, err := s.Language.Load(s.Files, s.Paths)
	if err != nil {
		return nil, nil, problem("schema", err)
	}
	named, err := loaded.Named(s.Message)
	if err != nil {
		return nil, nil, problem("message", err)
	}
	return loaded, named, nil
}

var errTooMany = fmt.Errorf("the schema is made of more than the limit of %d documents", MaxDocuments)

func problem(key string, err error) error { return &conf.Problem{Key: key, Message: err.Error()} }
