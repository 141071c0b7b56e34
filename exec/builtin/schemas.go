package builtin

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/avro"
	"github.com/gale/gale/exec/connector/kafka"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/connector/protobuf"
	"github.com/gale/gale/exec/connector/schema"
	"github.com/gale/gale/exec/connector/secure"
)

var languages = map[string]schema.Language{"avro": avro.Language, "protobuf": protobuf.Language}

var schemaOptions = []option{
	{name: "schema", kind: texts, doc: "for [`avro` and `protobuf`](formats.md#avro-and-protobuf): a file in the topology's folder, and then any that define types which it uses", unset: "the registry's"},
	{name: "message", doc: "the type of record, where the schema has several", unset: "the only type that no other type contains"},
	{name: "registry", doc: "a schema registry's URL, with `USER:PASSWORD@` for basic authentication", unset: "records have no schema id"},
	{name: "registry_ca", doc: "a PEM file of the authorities to trust for it", unset: "the machine's"},
	{name: "registry_cert", doc: "a PEM file with the client's certificate for it", unset: "none"},
	{name: "registry_key", doc: "a PEM file with its key", unset: "none"},
}

// refuseSchemas refuses the options of formats with schemas, and some more, for any other format.
func (d *declaration) refuseSchemas(names ...string) error {
	for _, o := range schemaOptions {
		names = append(names, o.name)
	}
	for _, name := range names {
		if d.With.Get(name).IsSet() {
			return &conf.Problem{Key: name, Message: name + " needs the format avro or protobuf"}
		}
	}
	return nil
}

func (d *declaration) schemaSource() (schema.Source, error) {
	source := schema.Source{Language: languages[d.choice("format")], Files: os.DirFS(d.folder), Message: d.text("message"), Registry: schema.Registry{
		URL: d.text("registry"), TLS: secure.TLS{CA: d.text("registry_ca"), Cert: d.text("registry_cert"), Key: d.text("registry_key")}}}
	for _, name := range d.With.Get("schema").Texts() {
		if !filepath.IsLocal(name) {
			return source, blame("schema", fmt.Errorf("%s must be within the topology file's folder, which is what workers get", name))
		}
		source.Paths = append(source.Paths, filepath.ToSlash(filepath.Clean(name)))
	}
	return source, nil
}

// schemaFormat reads the schema's files only once, for all tasks.
func (d *declaration) schemaFormat() (parse.Format, error) {
	if d.reader == nil {
		source, err := d.schemaSource()
		if err != nil {
			return nil, err
		} else if d.reader, err = schema.NewReader(source, d.With.Get("fields").Texts()...); err != nil {
			return nil, err
		}
	}
	return d.reader.NewFormat(), nil
}

// kafkaFormat returns nil for a bolt that writes JSON, or a field as it is.
func (d *declaration) kafkaFormat() (kafka.Format, error) {
	if languages[d.choice("format")] == nil {
		return nil, d.refuseSchemas("subject")
	}
	source, err := d.schemaSource()
	if err != nil {
		return nil, err
	}
	writer, err := schema.NewWriter(source, d.text("subject"))
	for i := 0; err == nil && i < len(d.inputFields) && d.text("value") == ""; i++ {
		err = writer.Check(d.inputFields[i])
	}
	return writer, err
}
