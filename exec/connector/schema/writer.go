package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/exec/tuple"
)

// Writer is a Format for a Kafka bolt.
type Writer struct {
	Source
	subject string
	// loaded and own are from the files, if there are some.
	loaded Schema
	own    Type
}

// NewWriter returns a writer by the schema in the source's files, which it registers under the subject if there is a registry.
// With no files it writes by the subject's latest schema. The subject "" is the topic's name and -value.
func NewWriter(source Source, subject string) (_ *Writer, err error) {
	w := &Writer{Source: source, subject: subject}
	if w.loaded, w.own, err = source.load(); err != nil {
		return nil, err
	} else if subject != "" && source.Registry.URL == "" {
		return nil, problem("subject", errors.New("subject needs a registry"))
	}
	return w, nil
}

// Check says why tuples with these fields could never be written, as far as that is known without the registry.
func (w *Writer) Check(fields []string) error {
	if w.own == nil {
		return nil
	}
	for _, field := range w.own.Fields() {
		if field.Required && !slices.Contains(fields, field.Name) {
			return problem("schema", fmt.Errorf("the schema has no default for its field %q, which the input lacks", field.Name))
		}
	}
	return nil
}

// Encoder returns a function that appends a value's record.
func (w *Writer) Encoder(ctx context.Context, topic string) (func(buf []byte, v tuple.Value) ([]byte, error), error) {
	as, subject, id := w.own, cmp.Or(w.subject, topic+"-value"), 0
	if w.Registry.URL == "" {
		return as.Append, nil
	}
	err := w.Registry.ask(ctx, func(ctx context.Context, client *sr.Client) (err error) {
		if as != nil {
			id, err = register(ctx, client, w.Language, subject, w.loaded.Documents())
		} else if id, as, err = w.latest(ctx, client, subject); err != nil {
			err = fmt.Errorf("the latest schema of the subject %s: %w", subject, err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	header, err := new(sr.ConfluentHeader).AppendEncode(nil, id, as.Index())
	return func(buf []byte, v tuple.Value) ([]byte, error) { return as.Append(append(buf, header...), v) }, err
}

func (w *Writer) latest(ctx context.Context, client *sr.Client, subject string) (id int, _ Type, _ error) {
	found, err := client.SchemaByVersion(ctx, subject, -1)
	if err != nil {
		return 0, nil, err
	}
	compiled, err := compile(ctx, client, w.Language, found.Schema)
	if err != nil {
		return 0, nil, err
	}
	named, err := compiled.Named(w.Message)
	return found.ID, named, err
}
