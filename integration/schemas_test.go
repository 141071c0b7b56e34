package integration

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/gale/gale/exec/connector/avro"
	"github.com/gale/gale/exec/connector/protobuf"
	"github.com/gale/gale/exec/connector/schema"
	"github.com/gale/gale/exec/tuple"
)

// javaRecord is a question for testdata/schemas/Peer.java, or its answer.
type javaRecord struct {
	Avro, As, Text, Shown, Error string `json:",omitempty"`
	Files                        []byte `json:",omitempty"`
	Bytes                        []byte
}

func startPeer(t *testing.T) func(javaRecord) javaRecord {
	command := newServer(t).java("formats", "testdata/schemas/Peer.java")
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	var printed strings.Builder
	cmd.Stderr = &printed
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the context has killed it
			t.Log(&printed)
		}
	})
	answers := json.NewDecoder(bufio.NewReader(out))
	return func(question javaRecord) (answer javaRecord) {
		check(t, json.NewEncoder(in).Encode(question))
		check(t, answers.Decode(&answer))
		return answer
	}
}

func readRecord(t *testing.T, source schema.Source, record []byte) (tuple.Tuple, error) {
	reader, err := schema.NewReader(source)
	check(t, err)
	var row tuple.Row
	format := reader.NewFormat()
	err = format.Parse(string(record), &row)
	encoded, _ := row.Encoded()
	return tuple.New(&tuple.Schema{Fields: format.Fields()}, 0, string(encoded)), err
}

// bothWays has Java write a record for gale to read, and then read what gale writes of that. It returns how Java shows it.
func bothWays(t *testing.T, java func(javaRecord) javaRecord, source schema.Source, question javaRecord, want string) string {
	t.Helper()
	theirs := java(question)
	read, err := readRecord(t, source, theirs.Bytes)
	if theirs.Error != "" || err != nil || read.String() != want {
		t.Fatalf("gale read\n%s, %v\nwant\n%s\nJava: %s", read, err, want, theirs.Error)
	}
	writer, err := schema.NewWriter(source, "")
	check(t, err)
	encode, err := writer.Encoder(t.Context(), "")
	check(t, err)
	whole, err := tuple.ValueOf(read)
	check(t, err)
	question.Text = ""
	question.Bytes, err = encode([]byte{}, whole)
	check(t, err)
	if ours := java(question); ours.Shown != theirs.Shown || ours.Error != "" {
		t.Errorf("Java read\n%s%s\nwant\n%s", ours.Shown, ours.Error, theirs.Shown)
	}
	return theirs.Shown
}

func TestRecordsAgreeWithJava(t *testing.T) {
	t.Parallel()
	java, files := startPeer(t), os.DirFS("testdata/schemas")
	text, err := schema.ReadFile(files, "all.avsc")
	check(t, err)
	shown := bothWays(t, java, schema.Source{Language: avro.Language, Files: files, Paths: []string{"all.avsc"}}, javaRecord{Avro: text, Text: `{
		"yes": true, "small": -2147483648, "large": 9223372036854775807, "single": 0.1, "wide": 1e999, "text": "größe 😀", "raw": "\u00ff\u0000", "pair": "ab",
		"state": "PAID", "tags": {"b": [], "a": ["NEW", "PAID"]},
		"either": [null, {"int": 1}, {"long": 5000000000}, {"double": 2.5}, {"string": "7"}, {"shop.Card": {"last": 4}}, {"other.Link": {"next": {"other.Link": {"next": null}}}}],
		"price": "\u0001\u0000\u0000\u0000\u0000\u0000\u0000\u0000\u0000\u0004", "fee": "\u00ff\u00ff\u00fa\u0024", "any": "\u0004\u0000\u0080\u0008",
		"day": -1, "clock": 45296500, "at": {"long": -1}, "local": 1800000000250, "id": "0123456789abcdef",
		"lasts": "\u0001\u0000\u0000\u0000\u0002\u0000\u0000\u0000\u0003\u0001\u0000\u0000"}`},
		`{"yes":true,"small":-2147483648,"large":9223372036854775807,"single":0.1,"wide":"Infinity","text":"größe 😀","raw":"/wA=","pair":"YWI=","state":"PAID",`+
			`"tags":{"a":["NEW","PAID"],"b":[]},"either":[null,1,5000000000,2.5,"7",{"last":4},{"next":{"next":null}}],"price":47223664828696452137.00,"fee":-1.500,"any":0.0128,`+
			`"day":"1969-12-31T00:00:00Z","clock":"12:34:56.5","at":"1969-12-31T23:59:59.999999Z","local":"2027-01-15T08:00:00.25","id":"30313233-3435-3637-3839-616263646566",`+
			`"lasts":{"days":2,"months":1,"milliseconds":259}}`)
	expectText(t, shown, "47223664828696452137.00", "-1.500", "0.0128", "1969-12-31", "12:34:56.500", "1969-12-31T23:59:59.999999Z", "2027-01-15T08:00:00.250", "30313233-3435-3637-3839-616263646566")

	source := schema.Source{Language: protobuf.Language, Files: files, Paths: []string{"all.proto"}}
	descriptors := descriptorsOf(t, "all.proto")
	bothWays(t, java, source, javaRecord{Files: descriptors, Text: `yes: true small: -5 large: 18446744073709551615 single: 0.1 wide: nan text: "größe" raw: "\377\000"
		states: [PAID, NEW, 7] lines {key: -1 value {sku: "a"}} lines {key: 2 value {sku: "b" count: 4294967295}} card: 0 stars: 0
		at {seconds: -1 nanos: 5} lasts {seconds: -1 nanos: -500000000} note {} day {year: 2024 month: 2 day: 29} price {value: "\377\152" precision: 3 scale: 2} packed: [-1, 2]
		extra {fields {key: "l" value {list_value {values {null_value: NULL_VALUE} values {number_value: 1.5} values {bool_value: false} values {struct_value {}}}}}}`},
		`{"yes":true,"small":-5,"large":18446744073709551615,"single":0.1,"wide":"NaN","text":"größe","raw":"/wA=","states":["PAID","NEW","7"],`+
			`"lines":{"2":{"sku":"b","count":4294967295},"-1":{"sku":"a","count":null}},"card":0,"voucher":null,"stars":0,"at":"1969-12-31T23:59:59.000000005Z","lasts":-1.5,`+
			`"note":"","extra":{"l":[null,1.5,false,{}]},"day":"2024-02-29T00:00:00Z","price":-1.50,"packed":[-1,2]}`)
	bothWays(t, java, source, javaRecord{Files: descriptors, Text: " "},
		`{"yes":false,"small":0,"large":0,"single":0,"wide":0,"text":"","raw":"","states":[],"lines":{},"card":null,"voucher":null,"stars":null,`+
			`"at":null,"lasts":null,"note":null,"extra":null,"day":null,"price":null,"packed":[]}`)

	testEvolution(t, java)
}

// testEvolution reads each type's value as each other type. gale must refuse what Java does, and otherwise get the same.
func testEvolution(t *testing.T, java func(javaRecord) javaRecord) {
	types := [][2]string{
		{`"null"`, `null`}, {`"boolean"`, `true`}, {`"int"`, `16777217`}, {`"long"`, `-9007199254740993`}, {`"float"`, `0.1`}, {`"double"`, `0.1`},
		{`"string"`, `"é"`}, {`"bytes"`, `"abc"`}, {`["null","long","string"]`, `{"long":5}`}, {`["double","int","null"]`, `null`},
		{`{"type":"array","items":"int"}`, `[1,2]`}, {`{"type":"array","items":["null","double"]}`, `[{"double":1.5}]`},
		{`{"type":"map","values":"int"}`, `{"k":1}`}, {`{"type":"map","values":"long"}`, `{"k":1}`},
		{`{"type":"fixed","name":"F","size":1}`, `"a"`}, {`{"type":"fixed","name":"F","size":2}`, `"ab"`},
		{`{"type":"enum","name":"E","symbols":["A","B","C"]}`, `"C"`}, {`{"type":"enum","name":"E","symbols":["B","A"]}`, `"A"`},
		{`{"type":"enum","name":"E","symbols":["Z","B"],"default":"Z"}`, `"B"`},
		{`{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"gone","type":{"type":"map","values":["null","string"]}},{"name":"b","type":"string"}]}`,
			`{"a":1,"gone":{"k":{"string":"v"}},"b":"x"}`},
		{`["null",{"type":"record","name":"Renamed","aliases":["R"],"fields":[{"name":"b","type":"bytes"},{"name":"first","aliases":["a"],"type":"long"},
			{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2},"default":"\u00ff"},{"name":"next","type":["null","Renamed"],"default":null},
			{"name":"inner","type":{"type":"record","name":"I","fields":[{"name":"l","type":{"type":"array","items":"int"}}]},"default":{"l":[7]}},
			{"name":"again","type":"I","default":{"l":[]}}]}]`, `null`},
		{`{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"needed","type":"int"}]}`, `{"a":1,"needed":2}`},
	}
	whole := func(typ string) string {
		return `{"type":"record","name":"Top","fields":[{"name":"f","type":` + typ + `},{"name":"end","type":"int"}]}`
	}
	registry, readable := srfake.New(), 0
	defer registry.Close()
	for id, written := range types {
		registry.SeedSchema(fmt.Sprint("s", id), 1, id+1, sr.Schema{Schema: whole(written[0])})
		record := java(javaRecord{Avro: whole(written[0]), Text: `{"f":` + written[1] + `,"end":9}`}).Bytes
		for _, as := range types {
			source := schema.Source{Language: avro.Language, Files: fstest.MapFS{"s": {Data: []byte(whole(as[0]))}}, Paths: []string{"s"}}
			theirs := java(javaRecord{Avro: whole(written[0]), As: whole(as[0]), Bytes: record})
			want, _ := readRecord(t, source, theirs.Bytes)
			source.Registry.URL = registry.URL()
			got, err := readRecord(t, source, append([]byte{0, 0, 0, 0, byte(id + 1)}, record...))
			if (err != nil) != (theirs.Error != "") || err == nil && got.String() != want.String() {
				t.Errorf("%s as %s: gale has %s, %v; Java has %s %s", written[0], as[0], got, err, want, theirs.Error)
			} else if err == nil {
				readable++
			}
		}
	}
	if readable < 2*len(types) {
		t.Errorf("only %d pairs could be read", readable)
	}
}

// descriptorsOf compiles a schema for Java, which has no parser of its own.
func descriptorsOf(t *testing.T, name string) []byte {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{"testdata/schemas", "../exec/connector/protobuf/imports"}})}
	files, err := compiler.Compile(t.Context(), name)
	check(t, err)
	var set descriptorpb.FileDescriptorSet
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i))
		}
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	add(files[0])
	encoded, err := proto.Marshal(&set)
	check(t, err)
	return encoded
}

// testKafkaSchemas turns Avro into Protobuf and back on a node, with franz-go's fake for a registry.
func testKafkaSchemas(t *testing.T, s *kafkaServer) {
	registry := srfake.New(srfake.WithAuth("Basic " + base64.StdEncoding.EncodeToString([]byte("gale:registry-word"))))
	defer registry.Close()
	var up atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if up.Load() {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	registry.SeedSchema("avro-value", 1, 7, sr.Schema{Schema: `{"type":"record","name":"Order","fields":[{"name":"n","type":"int"},{"name":"sku","type":"string"}]}`})
	s.create(t, "avro", 1)
	s.create(t, "protobuf", 1)
	producer := s.client(t)
	// The first is UTF-8, and the second is not.
	produce(t, producer, "avro", 0, "\x00\x00\x00\x00\x07\x02\x02a", "\x00\x00\x00\x00\x07\x80\x01\x02b", "\x00\x00\x00\x00\x07\xff", "\x00\x00\x00\x00\x07\x01\x02c")
	check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "avro", Key: []byte("deleted")}).FirstErr())

	p := newPipeline(t)
	writeFile(t, p.path("sink/schemas/order.avsc"), `{"type":"record","name":"Order","fields":[{"name":"count","aliases":["n"],"type":"long"},{"name":"sku","type":"string"},
		{"name":"shop","type":"string","default":"web"}]}`)
	writeFile(t, p.path("sink/schemas/sale.proto"), `syntax = "proto3"; import "where.proto"; message Other {} message Sale { uint32 count = 1; string sku = 2; Where where = 3; }`)
	writeFile(t, p.path("sink/schemas/where.proto"), `syntax = "proto3"; message Where { string shop = 1; }`)
	p.submit("sink", strings.NewReplacer("BROKERS", s.address(), "REGISTRY", strings.Replace(registry.URL(), "//", "//gale:registry-word@", 1), "OUT", p.path("out.jsonl")).Replace(`
spouts:
  - {id: orders, type: kafka, with: {brokers: 'BROKERS', topics: avro}}
  - {id: sales, type: kafka, with: {brokers: 'BROKERS', topics: protobuf}}
bolts:
  - {id: sink, type: parse, with: {format: avro, registry: 'REGISTRY', schema: schemas/order.avsc, tombstones: keep}}
  - {id: nest, type: map, with: {fields: {id: sku ?? key, sale: 'sku == nil ? nil : {count: $env.count, sku: sku, where: {shop: shop}}'}}}
  - {id: write, type: kafka, with: {brokers: 'BROKERS', topic: protobuf, key: id, value: sale, format: protobuf, registry: 'REGISTRY', schema: schemas/sale.proto, message: Sale}}
  - {id: read, type: parse, with: {format: protobuf, registry: 'REGISTRY', fields: [count, where.shop]}}
  - {id: out, type: file, with: {path: 'OUT'}}
streams: [{from: orders, to: sink}, {from: sink, to: nest}, {from: nest, to: write}, {from: sales, to: read}, {from: read, to: out}]`))
	if status := p.awaitWaiting("503 Service Unavailable"); strings.Contains(status, "registry-word") {
		t.Errorf("the status shows the password:\n%s", status)
	}
	up.Store(true)
	eventually(t, func() error {
		return expectIn(strings.Join(p.written(), ""), `{"count":64,"where.shop":"web","key":"b"`)
	})
	eventually(t, func() error {
		rejected := p.gale("rejected", "sink", "--json").ok()
		records, err := s.committed(t, "protobuf")
		if len(records) != 3 {
			return fmt.Errorf("there are %d records, %w", len(records), err)
		}
		// After the id come the message's place, which is the second, and its fields.
		expectEqual(t, []string{string(records[0].Value[5:]), fmt.Sprint(string(records[2].Key), records[2].Value == nil)}, "\x02\x02\x08\x01\x12\x01a\x1a\x05\x0a\x03web", "deletedtrue")
		return errors.Join(expectIn(rejected, base64.StdEncoding.EncodeToString([]byte("\x00\x00\x00\x00\x07\xff"))), expectIn(rejected, "does not fit the type uint32"))
	})
	if lines := p.written(); len(lines) != 2 || !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"count":1,`) }) {
		t.Errorf("the lines are %q", lines)
	}
}
