package tuple

import (
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"pgregory.net/rapid"
)

type inner struct {
	Name string
	Tags map[string]int32
}

type everything struct {
	S     string
	B     []byte
	I     int
	I8    int8
	I16   int16
	I32   int32
	U8    uint8
	U16   uint16
	U32   uint32
	U64   uint64
	F32   float32
	F64   float64
	Yes   bool
	List  []string
	Fixed [2]uint16
	Inner inner
	Maybe *int64
}

func encode[T any](t rapid.TB, v T) ([]byte, []string) {
	t.Helper()
	encoder, err := NewEncoder[T]()
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := encoder.Append(nil, &v)
	if err != nil {
		t.Fatal(err)
	}
	return encoded, encoder.Fields()
}

func convert[To, From any](t rapid.TB, v From) (to To, err error) {
	t.Helper()
	encoded, fields := encode(t, v)
	decoder, err := NewDecoder[To]("test", fields)
	if err == nil {
		err = decoder.Decode(string(encoded), &to)
	}
	return to, err
}

func TestEveryValueComesBackEqual(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := rapid.Make[everything]().Draw(t, "sent")
		if got, err := convert[everything](t, sent); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestTimesAndUsersOwnTypes(t *testing.T) {
	type rich struct {
		At   time.Time
		Addr netip.Addr
		Any  any
	}
	sent := rich{time.Date(1969, 7, 20, 20, 17, 40, 5, time.FixedZone("", -5*3600)), netip.MustParseAddr("192.0.2.1"), []any{int64(1), "a", nil}}
	got, err := convert[rich](t, sent)
	if err != nil || got.At.Format(time.RFC3339Nano) != sent.At.Format(time.RFC3339Nano) || got.Addr != sent.Addr || !reflect.DeepEqual(got.Any, sent.Any) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAValueThatDoesNotFitIsAnError(t *testing.T) {
	type narrow struct{ N int8 }
	for _, v := range []any{300, 1.5, "7", uint64(math.MaxUint64)} {
		if got, err := convert[narrow](t, struct{ N any }{v}); err == nil || !strings.Contains(err.Error(), `field "n"`) {
			t.Errorf("%#v became %v, %v", v, got, err)
		}
	}
}

func TestLimits(t *testing.T) {
	loop := []any{nil}
	loop[0] = loop
	var row Row
	if _, err := row.Any(loop).Encoded(); !errors.Is(err, errTooDeep) {
		t.Errorf("a list that holds itself: %v", err)
	}
	big := strings.Repeat("x", MaxSize/2)
	if _, err := row.Reset().Any([]string{big, big, big}).Encoded(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a list past the size limit: %v", err)
	}
}

func hashOf(values ...any) uint64 {
	var row Row
	names := []string{"a", "b"}[:len(values)]
	for _, v := range values {
		row.Any(v)
	}
	return NewKey(names, names).Hash(row.encoded)
}

// The hash decides which task has a key's state, so it changes only with Format.
func TestTheKeyHashIsFixed(t *testing.T) {
	got := []uint64{hashOf(""), hashOf("a"), hashOf("wind"), hashOf("wind and rain"), hashOf(strings.Repeat("gale", 50)), hashOf(1), hashOf("a", 1.5)}
	want := []uint64{0x2d06800538d394c2, 0xe6c632b61e964e1f, 0x14f95a8c5fd1966d, 0xd56c6f77aa5c2aa, 0xddf3ef14ea6f346b, 0xd0d496e05c553485, 0x83ebabd20a188782}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestEqualKeysHashAlike(t *testing.T) {
	at := time.Unix(1e9, 0)
	for _, same := range [][2]uint64{
		{hashOf(1), hashOf(1.0)}, {hashOf(0), hashOf(math.Copysign(0, -1))}, {hashOf([]byte("ab")), hashOf([2]byte{'a', 'b'})},
		{hashOf(at.UTC()), hashOf(at.In(time.FixedZone("", 3600)))}, {hashOf("wind"), HashText("wind")},
		{hashOf(map[string]any{"a": 1, "b": 2}), hashOf(map[string]float64{"b": 2, "a": 1})},
	} {
		if same[0] != same[1] {
			t.Errorf("%x differ", same)
		}
	}
	if hashOf(1) == hashOf("1") || hashOf("ab", "c") == hashOf("a", "bc") {
		t.Error("different keys are the same")
	}
}

func TestTextKeysSpreadEvenly(t *testing.T) {
	const keys, tasks = 64000, 16
	for _, prefix := range []string{"", "k", "user-", "a long prefix that all the keys share/"} {
		var load [tasks]int
		for i := range keys {
			load[KeyGroup(HashText(prefix+strconv.Itoa(i)))*tasks/KeyGroups]++
		}
		if slices.Max(load[:]) > keys/tasks*107/100 {
			t.Errorf("after %q: %v", prefix, load)
		}
	}
}

func TestOnlyStructsThatShareNothingArePlain(t *testing.T) {
	type base struct{ F float64 }
	type flat struct {
		base
		S string
		N int8
	}
	type ignoring struct {
		N    int
		Note string `gale:"-"`
	}
	a, _ := NewEncoder[flat]()
	b, _ := NewEncoder[ignoring]()
	c, _ := NewEncoder[inner]()
	if a.Plain() == nil || b.Plain() != nil || c.Plain() != nil {
		t.Errorf("got %v, %v and %v", a.Plain(), b.Plain(), c.Plain())
	}
}

func FuzzAnyBytesAreReadSafely(f *testing.F) {
	encoded, fields := encode(f, everything{S: "wind", List: []string{"a"}, Inner: inner{Tags: map[string]int32{"k": 1}}})
	f.Add(string(encoded))
	decoder, _ := NewDecoder[everything]("test", fields)
	f.Fuzz(func(t *testing.T, data string) {
		_ = decoder.Decode(data, new(everything)) // any error will do
		NewKey(fields[:2], fields).Hash([]byte(data))
		if text := New(&Schema{Fields: fields}, 0, data).AppendJSON(nil); !json.Valid(text) {
			t.Errorf("not JSON: %s", text)
		}
	})
}

func TestATupleInsideAnotherKeepsTheOrderOfItsFields(t *testing.T) {
	values, _ := new(Row).Int(5).Text("120").Nil().Encoded()
	inner := New(&Schema{Fields: []string{"number", "total", "by"}}, 0, string(values))
	encoded, err := new(Row).Any(inner).Encoded()
	if err != nil {
		t.Fatal(err)
	}
	if got := tupleOf(FieldOf(encoded, 0)); got.String() != inner.String() {
		t.Errorf("got %s, want %s", got, inner)
	}
	asMap, _ := new(Row).Any(map[string]any{"number": 5, "total": "120", "by": nil}).Encoded()
	if Canonical(string(encoded)) != Canonical(string(asMap)) {
		t.Error("it is another key than a map with the same entries")
	}
}

func TestAPlainStructsTimesBecomeWhatDecodingGives(t *testing.T) {
	type timed struct {
		N  int64
		At time.Time
	}
	encoder, _ := NewEncoder[timed]()
	decoder, _ := NewDecoder[timed]("", encoder.Fields())
	for _, at := range []time.Time{time.Now(), {}, time.Unix(-5, 7).In(time.FixedZone("CET", 3600)), time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)} {
		var decoded timed
		copied := timed{1, at}
		encoded := string(encoder.Plain().Append(nil, unsafe.Pointer(&copied)))
		if encoder.Plain().AsDecoded(unsafe.Pointer(&copied)); decoder.Decode(encoded, &decoded) != nil || !reflect.DeepEqual(copied, decoded) {
			t.Errorf("%v is copied as %#v, and decoded as %#v", at, copied, decoded)
		}
		want, err := New(nil, 0, encoded).At(1).EventTime()
		if got, _ := encoder.Plain().Time(unsafe.Pointer(&copied), 1); IsEventTime(got) != (err == nil) || err == nil && got.UnixNano() != want {
			t.Errorf("%v has the event time %v, and not %d (%v)", at, got, want, err)
		}
	}
}
