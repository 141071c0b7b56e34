package wire

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gale/gale/exec/tuple"
)

func values(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Int64().AsAny(), rapid.Uint64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.String().AsAny(),
		rapid.SliceOfN(rapid.Byte(), 1, 20).AsAny(), rapid.Just[any](nil),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) any { return string(b) }),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(values(depth-1), 1, 3).AsAny(), rapid.MapOfN(rapid.String(), values(depth-1), 1, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func tupleOf(value any) (tuple.Tuple, error) {
	encoded, err := new(tuple.Row).Any(value).Encoded()
	return tuple.New(&tuple.Schema{Fields: []string{"f"}}, 1, string(encoded)), err
}

func TestAnyValueComesBackExactly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		in, err := tupleOf(values(2).Draw(t, "value"))
		if err != nil {
			t.Fatal(err)
		}
		sent, err := (Encoder{Decimals: true}).AppendTuple(nil, 1, in)
		if err != nil || strings.ContainsFunc(string(sent), func(r rune) bool { return r > 127 }) {
			t.Fatalf("sent %q: %v", sent, err)
		}
		frame, _ := Cut(`{"command":"emit",` + string(sent[1:]))
		var m Message
		_, err = m.Parse(frame)
		if back, _ := m.Row.Encoded(); err != nil || m.Unfit != nil || string(back) != in.Encoded() {
			t.Fatalf("%s came back as %q: %v, %v", sent, back, err, m.Unfit)
		}
	})
}

func TestAnInputThatJSONCannotHoldIsRefusedByField(t *testing.T) {
	for _, value := range []any{map[int]string{1: "a"}, map[string]string{bytesKey: "AA=="}} {
		in, _ := tupleOf(value)
		if buf, err := (Encoder{Decimals: true}).AppendTuple([]byte("kept"), 1, in); err == nil || !strings.Contains(err.Error(), `field "f"`) || string(buf) != "kept" {
			t.Errorf("%v gave %q, %v", value, buf, err)
		}
	}
}

func TestMessagesAsAdaptersWriteThem(t *testing.T) {
	for frame, want := range map[string]string{
		`{"pid": 7}`:                       `pid  default 0 true [] ""`,
		`{"command":"emit","tuple":[]}`:    `emit  default 0 true [] ""`,
		`{"command":"ack","id":"12"}`:      `ack "12" default 0 true [] ""`,
		"some {text\n" + `{"command":"x"}`: `x  default 0 true [] "some {text\n"`,
		"only text\n":                      `  default 0 true [] "only text\nend"`,
		"\r\n{\r\n\"anchors\": \"3\", \"id\": 0, \"task\": 4, \"command\": \"emit\"}\r\n":                  `emit 0 default 4 false [3] "\r\n"`,
		`{"command":"emit","id":null,"stream":null,"task":null,"need_task_ids":null,"anchors":["1","-1"]}`: `emit  default 0 true [1 0] ""`,
		`{"command":"emit","id":"","stream":"s","need_task_ids":false,"new":{"a":[1]}}`:                    `emit "" s 0 false [] ""`,
	} {
		m := Message{Stream: "default", NeedTaskIDs: true}
		stray, err := m.Parse(frame)
		if got := fmt.Sprintf("%s %s %s %d %t %v %q", m.Command, m.ID, m.Stream, m.Task, m.NeedTaskIDs, m.Anchors, stray); err != nil || got != want {
			t.Errorf("%q\n got: %s, %v\nwant: %s", frame, got, err, want)
		}
	}
}

func TestBadValuesSpoilATupleAndBadSyntaxTheMessage(t *testing.T) {
	var m Message
	for values, want := range map[string]string{
		`[1, 18446744073709551616]`: "does not fit in 64 bits", `["\ud800"]`: "half of a surrogate pair",
		`[{"$bytes": "!"}]`: "not base64", `"text"`: "a tuple is a list",
	} {
		if _, err := m.Parse(`{"command":"emit","tuple":` + values + `}`); err != nil || !strings.Contains(fmt.Sprint(m.Unfit), want) {
			t.Errorf("%s gave %v and %v, want %s", values, err, m.Unfit, want)
		}
	}
	for _, values := range []string{`[1,`, `[nothing]`, `["\q"]`, strings.Repeat("[", 1<<16), strings.Repeat(`{"a":`, 1<<15)} {
		if _, err := m.Parse(`{"command":"emit","tuple":` + values + `}`); err == nil {
			t.Errorf("%.20s was accepted", values)
		}
	}
}

func TestFramesAreFoundHoweverTheOutputIsCut(t *testing.T) {
	const output = "a\nend\nweekend\n end\r\nend\r\nend\nunfinished\nen"
	rapid.Check(t, func(t *rapid.T) {
		var got []string
		var buf []byte
		for rest := output; rest != ""; {
			n, old := rapid.IntRange(1, len(rest)).Draw(t, "read"), len(buf)
			buf, rest = append(buf, rest[:n]...), rest[n:]
			whole := Whole(buf, old)
			for frames := string(buf[:whole]); frames != ""; {
				var frame string
				frame, frames = Cut(frames)
				got = append(got, frame)
			}
			buf = buf[whole:]
		}
		if want := []string{"a\n", "weekend\n end\r\n", ""}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
