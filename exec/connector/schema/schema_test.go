package schema_test

import (
	"encoding/binary"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"pgregory.net/rapid"

	"github.com/gale/gale/exec/connector/avro"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/connector/protobuf"
	"github.com/gale/gale/exec/connector/schema"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/tuple"
)

// sourceOf names its files a, b and so on.
func sourceOf(texts ...string) schema.Source {
	files := fstest.MapFS{}
	source := schema.Source{Language: avro.Language, Files: files}
	if strings.HasPrefix(texts[0], "syntax") {
		source.Language = protobuf.Language
	}
	for i, text := range texts {
		name := string(rune('a' + i))
		files[name], source.Paths = &fstest.MapFile{Data: []byte(text)}, append(source.Paths, name)
	}
	return source
}

func avroOf(typ string) schema.Source {
	return sourceOf(`{"type":"record","name":"R","fields":[{"name":"f","type":` + typ + `}]}`)
}

func protobufOf(fields string) schema.Source {
	return sourceOf(`syntax = "proto3"; import "google/protobuf/struct.proto"; import "google/type/decimal.proto"; import "google/type/timeofday.proto"; message R { ` + fields + ` }`)
}

func formatOf(t *testing.T, source schema.Source, fields ...string) parse.Format {
	t.Helper()
	reader, err := schema.NewReader(source, fields...)
	if err != nil {
		t.Fatal(err)
	}
	return reader.NewFormat()
}

// read returns a record as JSON, or its error.
func read(format parse.Format, record string) string {
	var row tuple.Row
	if err := format.Parse(record, &row); errors.As(err, new(parse.Outage)) {
		return "outage: " + err.Error()
	} else if err != nil {
		return "rejected: " + err.Error()
	}
	encoded, _ := row.Encoded()
	return tuple.New(&tuple.Schema{Fields: format.Fields()}, 0, string(encoded)).String()
}

func write(t *testing.T, source schema.Source, value any) (string, error) {
	t.Helper()
	writer, err := schema.NewWriter(source, "")
	if err != nil {
		t.Fatal(err)
	}
	encode, err := writer.Encoder(t.Context(), "topic")
	if err != nil {
		return "", err
	}
	v, err := tuple.ValueOf(value)
	if err != nil {
		t.Fatal(err)
	}
	record, err := encode(nil, v)
	return string(record), err
}

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %.300q", want, got)
		}
	}
}

type object = map[string]any

func TestAValueIsWrittenExactlyOrRefused(t *testing.T) {
	const money, millis = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, `{"type":"long","logicalType":"timestamp-millis"}`
	at := time.Date(2026, 3, 1, 0, 30, 0, 1_999_999, time.FixedZone("", 3600))
	for _, c := range []struct {
		source schema.Source
		value  any
		want   string
	}{
		{avroOf(money), 19.9, `{"f":19.90}`},
		{avroOf(money), tuple.Untyped("-1.28"), `{"f":-1.28}`},
		{avroOf(money), 1.005, `field "f": the float "1.005" does not fit the type decimal(4,2)`},
		{avroOf(money), 100, "does not fit"},
		{avroOf(millis), at, `"2026-02-28T23:30:00.001Z"`},
		{avroOf(millis), "2026-03-01T10:00:00+02:00", `"2026-03-01T08:00:00Z"`},
		{avroOf(millis), 1800000000, "does not fit"},
		{avroOf(`{"type":"int","logicalType":"date"}`), at, `"2026-03-01T00:00:00Z"`},
		{avroOf(`{"type":"long","logicalType":"timestamp-nanos"}`), at.AddDate(500, 0, 0), "does not fit"},
		{avroOf(`"int"`), 1 << 31, "does not fit"},
		{avroOf(`"long"`), 1.5, "does not fit"},
		{avroOf(`"long"`), uint64(1 << 63), "does not fit"},
		{avroOf(`"long"`), nil, "null does not fit the type long"},
		{avroOf(`"long","default":3`), nil, `{"f":3}`},
		{avroOf(`["long","null"],"default":3`), nil, `{"f":null}`},
		{avroOf(`"float"`), 1e300, "does not fit"},
		{avroOf(`"string"`), []byte{0xff}, "does not fit"},
		{avroOf(`["float","double"]`), 0.123456789012, "0.123456789012"},
		{avroOf(`["double","long"]`), 1<<53 + 1, "9007199254740993"},
		{avroOf(`["null","long","string"]`), tuple.Untyped("007"), `"007"`},
		{avroOf(`["null","long"]`), tuple.Untyped("007"), `{"f":7}`},
		{avroOf(`["null","R"]`), object{"f": object{"g": 1}}, `field "f.f": the record R has no field "g"`},
		{protobufOf("uint32 f = 1;"), -1, "does not fit the type uint32"},
		{protobufOf("repeated int32 f = 1;"), []any{1, nil}, `field "f.1": null does not fit`},
		{protobufOf("enum E { A = 0; } E f = 1;"), "B", "does not fit the type R.E"},
		{protobufOf("R f = 1; oneof o { int32 a = 2; int32 b = 3; }"), object{"a": 1, "b": 2}, "a and b both have values"},
		{protobufOf("google.protobuf.Value f = 1;"), 1<<53 + 1, "does not fit"},
		{protobufOf("google.type.Decimal f = 1;"), tuple.NewDecimal(150, 2), `{"f":1.50}`},
		{protobufOf("google.type.TimeOfDay f = 1;"), "23:59:01.25", `{"f":"23:59:01.25"}`},
		{protobufOf("int32 g = 1;"), 1, "none of the fields"},
	} {
		if record, err := write(t, c.source, object{"f": c.value, "offset": 5}); err != nil {
			expect(t, err.Error(), c.want)
		} else {
			expect(t, read(formatOf(t, c.source), record), c.want)
		}
	}
}

func TestAFewBytesAllocateLittle(t *testing.T) {
	long := func(n int64) string { return string(binary.AppendVarint(nil, n)) }
	nested := ""
	for range 70 {
		nested = "\x0a" + string(binary.AppendUvarint(nil, uint64(len(nested)))) + nested
	}
	for _, c := range []struct {
		source       schema.Source
		record, want string
	}{
		{avroOf(`{"type":"array","items":"null"}`), long(1 << 60), "a million values"},
		{avroOf(`{"type":"array","items":{"type":"record","name":"E","fields":[]}}`), long(1 << 60), "100,000 records"},
		{avroOf(`{"type":"map","values":"null"}`), long(1 << 60), "cut short"},
		{avroOf(`"bytes"`), long(1 << 60), "cut short"},
		{avroOf(`["null","R"]`), strings.Repeat("\x02", 1000), "more than 60 deep"},
		{avroOf(`{"type":"bytes","logicalType":"big-decimal"}`), long(7) + "\x02\x01" + long(-1<<30), "1,000 digits"},
		{avroOf(`{"type":"long","logicalType":"timestamp-millis"}`), long(1 << 62), "years 0 to 9999"},
		{avroOf(`"int"`), "\x00\x00\x00\x00\x07\x02", "give the registry"},
		{protobufOf("R f = 1;"), nested, "more than 60 deep"},
		{protobufOf("repeated R f = 1;"), strings.Repeat("\x0a\x00", 200_000), "100,000 records"},
		{protobufOf("string f = 1;"), "\x08\x01", `field "f": it was written as another type`},
		{protobufOf("string f = 1;"), "\x0a\xff\xff\xff\xff\x07", "cut short"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expect(t, read(formatOf(t, c.source), c.record), "rejected", c.want)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 128<<20 {
			t.Errorf("%s took %d bytes", c.want, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestAnyBytesAreReadOrRejected(t *testing.T) {
	formats := []parse.Format{
		formatOf(t, avroOf(`{"type":"array","items":["null","R","string",{"type":"map","values":"double"},{"type":"enum","name":"E","symbols":["A"]},
			{"type":"bytes","logicalType":"big-decimal"},{"type":"fixed","name":"U","size":16,"logicalType":"uuid"},{"type":"int","logicalType":"date"}]}`)),
		formatOf(t, protobufOf("repeated R f = 1; map<bool, google.protobuf.Value> g = 2; repeated sint32 h = 3;")),
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, record := range rapid.SliceOfN(rapid.SliceOf(rapid.OneOf(rapid.ByteMax(27), rapid.Byte())), 20, 20).Draw(t, "records") {
			for _, format := range formats {
				if got := read(format, string(record)); !strings.HasPrefix(got, `{"f":[`) && !strings.HasPrefix(got, "rejected: ") {
					t.Fatal(got)
				}
			}
		}
	})
}

func TestReferencesAndEvolutionThroughARegistry(t *testing.T) {
	registry := srfake.New()
	defer registry.Close()
	at := schema.Registry{URL: registry.URL()}
	const city, address = `{"type":"enum","name":"geo.City","symbols":["Oslo"]}`, `{"type":"record","name":"geo.Address","fields":[{"name":"city","type":"City"}]}`
	const order = `{"type":"record","name":"Order","fields":[{"name":"to","type":"geo.Address"}]}`
	registry.SeedSchema("city", 1, 101, sr.Schema{Schema: city})
	registry.SeedSchema("address", 1, 102, sr.Schema{Schema: address, References: []sr.SchemaReference{{Name: "geo.City", Subject: "city", Version: 1}}})
	registry.SeedSchema("order", 1, 103, sr.Schema{Schema: order, References: []sr.SchemaReference{{Name: "geo.Address", Subject: "address", Version: 1}}})
	registry.SeedSchema("topic-value", 1, 104, sr.Schema{Schema: `["geo.Address","Order"]`,
		References: []sr.SchemaReference{{Name: "Order", Subject: "order", Version: 1}, {Name: "geo.Address", Subject: "address", Version: 1}}})
	latest, value := schema.Source{Language: avro.Language, Registry: at}, object{"to": object{"city": "Oslo"}}
	if _, err := write(t, latest, value); err == nil || !strings.Contains(err.Error(), "say with message") {
		t.Error(err)
	}
	format := formatOf(t, latest, "to.city", "city")
	latest.Message = "Order"
	record, err := write(t, latest, value)
	if record != "\x00\x00\x00\x00\x68\x02\x00" {
		t.Errorf("%q, %v", record, err)
	}
	expect(t, read(format, record), `{"to.city":"Oslo","city":null}`)
	expect(t, read(format, "\x00\x00\x00\x00\x65\x00"), "rejected: it has none of the fields")

	registry.Reset()
	files := sourceOf(order, city, address)
	files.Registry = at
	if record, err = write(t, files, value); err != nil {
		t.Fatal(err)
	}
	expect(t, read(formatOf(t, schema.Source{Language: avro.Language, Registry: at}, "to"), record), `{"to":{"city":"Oslo"}}`)

	registry.Reset()
	old := sourceOf(`syntax = "proto3"; import "b"; message A { message In { B b = 1; int32 was = 2; string gone = 3; } }`, `syntax = "proto3"; message B { int32 n = 1; }`)
	old.Registry, old.Message = at, "A.In"
	if record, err = write(t, old, object{"b": object{"n": 1}, "was": 2, "gone": "x"}); err != nil || record[5:8] != "\x04\x00\x00" {
		t.Fatalf("%q, %v", record, err)
	}
	expect(t, read(formatOf(t, schema.Source{Language: protobuf.Language, Registry: at}, "b.n", "gone"), record), `{"b.n":1,"gone":"x"}`)
	for text, want := range map[string]string{
		"message In { int64 renamed = 2; optional string added = 4; }": `{"renamed":2,"added":null}`,
		"message Other { int64 id = 2; }":                              "written as A.In, which cannot be read as Other",
	} {
		own := sourceOf(`syntax = "proto3"; ` + text)
		own.Registry = at
		expect(t, read(formatOf(t, own), record), want)
	}
	expect(t, read(format, record), "rejected", "of type PROTOBUF, not AVRO")
}

func TestARegistryInTroubleOnlyDelays(t *testing.T) {
	registry := srfake.New(srfake.WithAuth("Basic dTpyaWdodA=="))
	defer registry.Close()
	registry.SeedSchema("s", 1, 1, sr.Schema{Schema: `"string"`})
	as := func(password string) parse.Format {
		return formatOf(t, schema.Source{Language: avro.Language, Registry: schema.Registry{URL: strings.Replace(registry.URL(), "//", "//u:"+password+"@", 1)}}, "value")
	}
	const record = "\x00\x00\x00\x00\x01\x02a"
	if got := read(as("wrong"), record); !strings.HasPrefix(got, "outage") || !strings.Contains(got, "403 Forbidden") || strings.Contains(got, "wrong") {
		t.Error(got)
	}
	format := as("right")
	for _, trouble := range []http.HandlerFunc{
		http.NotFound,
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) },
		func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = w.Write([]byte(`{"schema":"\"int\""}`))
		},
	} {
		registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool { trouble(w, r); return true })
		expect(t, read(format, record), "outage")
		registry.ClearInterceptors()
	}
	expect(t, read(format, record), `{"value":"a"}`)
	expect(t, read(format, "\x00\x00\x00\x00\x02\x02a"), "rejected: schema 2", "404")
	expect(t, read(format, `{"value":"a"}`), "rejected", "zero byte")
	registry.Close()
	expect(t, read(format, record), `{"value":"a"}`)
	if got := read(as("right"), record); !strings.HasPrefix(got, "outage") || strings.Contains(got, "right") {
		t.Error(got)
	}
}

func TestARegistryIsVerifiedOverTLS(t *testing.T) {
	registry := srfake.New()
	defer registry.Close()
	registry.SeedSchema("s", 1, 1, sr.Schema{Schema: `"string"`})
	plain, _ := url.Parse(registry.URL())
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(plain))
	defer front.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	readBy := func(at schema.Registry) string {
		return read(formatOf(t, schema.Source{Language: avro.Language, Registry: at}, "value"), "\x00\x00\x00\x00\x01\x02a")
	}
	expect(t, readBy(schema.Registry{URL: front.URL, TLS: secure.TLS{CA: ca}}), `{"value":"a"}`)
	if got := readBy(schema.Registry{URL: front.URL}); !strings.HasPrefix(got, "outage") || !strings.Contains(got, "certificate") {
		t.Errorf("an unknown authority gives %s", got)
	}
}

func TestASchemaFileMayBeUTF16AndNotEmpty(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, c := range []byte(`"long"` + "\r\n") {
		wide = append(wide, c, 0)
	}
	if _, err := schema.NewReader(sourceOf(string(wide))); err != nil {
		t.Errorf("UTF-16 gives %v", err)
	}
	if _, err := schema.NewReader(sourceOf("\ufeff\n")); err == nil || !strings.Contains(err.Error(), "a is empty") {
		t.Errorf("an empty file gives %v", err)
	}
}
