// Package wire reads and writes Storm's multilang messages. It does no I/O.
//
// The text is JSON as Python writes it, with NaN and Infinity, which Go's decoders refuse. Values are exact:
// integers and floats stay apart, bytes are {"$bytes": BASE64}, decimals are {"$decimal": DIGITS}, and a byte of text
// that is not UTF-8 is a lone surrogate from U+DC80 to U+DCFF, as in Python's surrogateescape.
package wire

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gale/gale/exec/tuple"
)

// End follows every message.
const End = "\nend\n"

// The keys of objects that stand for something else.
const (
	bytesKey       = "$bytes"
	decimalKey     = "$decimal"
	unsupportedKey = "$unsupported"
)

// Heartbeat asks a bolt for a sync.
const Heartbeat = `{"id":"0","comp":null,"stream":"__heartbeat","task":-1,"tuple":[]}` + End

// AppendTick appends a tick. Its id is no input's, so acking it and anchoring to it do nothing.
func AppendTick(buf []byte, seconds float64) []byte {
	buf = append(buf, `{"id":"-1","comp":"__system","stream":"__tick","task":-1,"tuple":[`...)
	return append(strconv.AppendFloat(buf, seconds, 'f', -1, 64), "]}"+End...)
}

// AppendCommand appends a spout's command. The id is JSON.
func AppendCommand(buf []byte, command, id string) []byte {
	buf = append(append(buf, `{"command":"`...), command...)
	return append(append(append(buf, `","id":`...), id...), "}"+End...)
}

// AppendNext appends a command that lets a pipelining spout be called up to count times.
func AppendNext(buf []byte, count int) []byte {
	return append(strconv.AppendInt(append(buf, `{"command":"next","id":"","count":`...), int64(count), 10), "}"+End...)
}

// AppendTaskIDs appends the answer to an emit.
func AppendTaskIDs(buf []byte, tasks []int) []byte {
	buf = append(buf, '[')
	for _, task := range tasks {
		buf = append(strconv.AppendInt(buf, int64(task), 10), ',')
	}
	return append(closed(buf, ']'), End...)
}

// Encoder writes values for one child.
type Encoder struct {
	// Decimals says that the child knows {"$decimal": DIGITS}. Any other gets a number with all its digits.
	Decimals bool
}

// AppendTuple appends a bolt's input, or nothing if it cannot be carried.
func (e Encoder) AppendTuple(buf []byte, id uint64, t tuple.Tuple) ([]byte, error) {
	start, source := len(buf), t.Source()
	buf = strconv.AppendUint(append(buf, `{"id":"`...), id, 10)
	buf = appendText(append(buf, `","comp":`...), source.Component)
	buf = appendText(append(buf, `,"stream":`...), source.Stream)
	buf = strconv.AppendInt(append(buf, `,"task":`...), int64(source.Task), 10)
	return e.appendValues(buf, start, t)
}

// appendValues ends the message that began at start, or takes it back.
func (e Encoder) appendValues(buf []byte, start int, t tuple.Tuple) (_ []byte, err error) {
	buf = append(buf, `,"tuple":[`...)
	for field, value := range t.All() {
		if buf, err = e.appendValue(buf, value); err != nil {
			return buf[:start], fmt.Errorf("field %q cannot be sent as JSON: %w", field, err)
		}
		buf = append(buf, ',')
	}
	return append(closed(buf, ']'), "}"+End...), nil
}

// closed ends a list or object whose every item is followed by a comma.
func closed(buf []byte, bracket byte) []byte {
	if buf[len(buf)-1] == ',' {
		buf = buf[:len(buf)-1]
	}
	return append(buf, bracket)
}

func (e Encoder) appendValue(buf []byte, v tuple.Value) (_ []byte, err error) {
	switch v.Kind() {
	case tuple.String:
		text, _ := v.Text()
		return appendText(buf, text), nil
	case tuple.Float:
		f, _ := v.Float()
		return appendFloat(buf, f), nil
	case tuple.DecimalKind:
		if e.Decimals {
			return append(v.AppendJSON(append(buf, `{"`+decimalKey+`":"`...)), `"}`...), nil
		}
	case tuple.Bytes:
		raw, _ := v.Bytes()
		return append(base64.StdEncoding.AppendEncode(append(buf, `{"`+bytesKey+`":"`...), raw), `"}`...), nil
	case tuple.List:
		buf = append(buf, '[')
		for _, item := range v.Items() {
			if buf, err = e.appendValue(buf, item); err != nil {
				return buf, err
			}
			buf = append(buf, ',')
		}
		return closed(buf, ']'), nil
	case tuple.Map:
		return e.appendMap(buf, v)
	}
	return v.AppendJSON(buf), nil
}

func (e Encoder) appendMap(buf []byte, v tuple.Value) (_ []byte, err error) {
	buf = append(buf, '{')
	for key, value := range v.Entries() {
		name, _ := key.Text()
		if key.Kind() != tuple.String {
			return buf, fmt.Errorf("a map has a key of type %s, and not text", key.Kind())
		} else if v.Len() == 1 && isReserved(name) {
			return buf, fmt.Errorf("a map's only key is %s, which is reserved", name)
		}
		if buf, err = e.appendValue(append(appendText(buf, name), ':'), value); err != nil {
			return buf, err
		}
		buf = append(buf, ',')
	}
	return closed(buf, '}'), nil
}

// appendFloat writes an infinity as a number too large, which strict parsers take too.
func appendFloat(buf []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(buf, "NaN"...)
	case math.IsInf(f, 1):
		return append(buf, "1e999"...)
	case math.IsInf(f, -1):
		return append(buf, "-1e999"...)
	}
	start := len(buf)
	if buf = strconv.AppendFloat(buf, f, 'g', -1, 64); !bytes.ContainsAny(buf[start:], ".e") {
		buf = append(buf, ".0"...)
	}
	return buf
}

// appendText writes only ASCII, so that the child's locale does not matter.
func appendText(buf []byte, text string) []byte {
	buf = append(buf, '"')
	plain := 0
	for i := 0; i < len(text); {
		if c := text[i]; c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		buf = append(buf, text[plain:i]...)
		r, width := utf8.DecodeRuneInString(text[i:])
		switch {
		case r == utf8.RuneError && width == 1:
			buf = appendUnit(buf, 0xDC00+rune(text[i]))
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			buf = appendUnit(appendUnit(buf, high), low)
		default:
			buf = appendUnit(buf, r)
		}
		i += width
		plain = i
	}
	return append(append(buf, text[plain:]...), '"')
}

func appendUnit(buf []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(buf, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// ASCII rewrites JSON text so that it has only ASCII.
func ASCII(text []byte) (buf []byte) {
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			buf = append(buf, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			buf = appendUnit(buf, rune(unit))
		}
	}
	return buf
}
