package parse

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// JSON returns the format of one object a text. A field with dots reaches into nested objects and lists, whose own keys may have dots too.
// A member that is missing is nil.
func JSON(fields ...string) Format {
	return &jsonFormat{fields: fields, paths: pathsOf(fields), wanted: make([]conf.Type, len(fields))}
}

type jsonFormat struct {
	fields []string
	paths  []jsonPath
	// wanted has the type that each field is to be converted to, if any. Its numbers then keep every digit.
	wanted []conf.Type
	object jsonObject
}

func (f *jsonFormat) Fields() []string { return f.fields }

func (f *jsonFormat) Parse(text string, row *tuple.Row) error {
	if err := f.object.read(text); err != nil {
		return err
	}
	found := false
	for i, path := range f.paths {
		value, err := f.object.find(path)
		if found = found || value != ""; err != nil {
			return err
		}
		if err := addJSON(row, value, f.wanted[i]); err != nil {
			return fmt.Errorf("field %q: %w", path.name, err)
		}
	}
	if !found { // it would pass as a row of nulls
		return noneOf(f.fields)
	}
	return nil
}

func addJSON(row *tuple.Row, value rawJSON, wanted conf.Type) error {
	switch {
	case value == "" || value[0] == 'n':
		row.Nil()
	case value[0] == '"':
		row.Text(value.text())
	case value[0] == 't' || value[0] == 'f':
		row.Bool(value[0] == 't')
	case value[0] == '{' || value[0] == '[':
		row.Any(tuple.FromJSON(value.decoded()))
	default:
		return addJSONNumber(row, string(value), wanted)
	}
	return nil
}

func addJSONNumber(row *tuple.Row, number string, wanted conf.Type) error {
	whole := !strings.ContainsFunc(number, func(r rune) bool { return r == '.' || r > '9' })
	if whole && (wanted == "" || wanted == conf.IntType) {
		if n, err := strconv.ParseInt(number, 10, 64); err == nil {
			row.Int(n)
			return nil
		}
	} else if wanted == "" {
		if f, err := strconv.ParseFloat(number, 64); err == nil {
			row.Float(f)
			return nil
		}
	}
	switch wanted {
	case "":
		row.Any(tuple.FromJSON(json.Number(number)))
	case conf.TextType:
		row.Any(tuple.FromExactJSON(json.Number(number)))
	default:
		d, err := tuple.ParseDecimal(number)
		row.Decimal(d)
		return err
	}
	return nil
}

func noneOf(fields []string) error {
	return fmt.Errorf("it has none of the fields %s", strings.Join(fields, ", "))
}

// jsonObject finds the values of one text after another. It checks all of each, and decodes only what is asked for.
type jsonObject struct {
	members []member
	// inner has the members of the values that a path is passing through, and found what it has led to.
	inner   []member
	found   []rawJSON
	scratch []byte
}

// lenient takes a name twice, and half a surrogate pair, as most parsers do.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// read also takes the comma that follows an object which was copied from an array, and the record separator of RFC 7464.
func (o *jsonObject) read(text string) error {
	if !utf8.ValidString(text) {
		return errBytes
	}
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		text = strings.TrimRight(strings.TrimSuffix(strings.Trim(text, " \t\r\n\x1e"), ","), " \t\r\n")
	}
	if o.scratch = append(o.scratch[:0], text...); !jsontext.Value(o.scratch).IsValid(lenient...) {
		return whyNotJSON(text)
	} else if text[0] != '{' {
		return errors.New("the JSON value is not an object")
	}
	o.members = rawJSON(text).appendMembers(o.members[:0])
	return nil
}

func whyNotJSON(text string) error {
	if err := json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage)); err != nil {
		return fmt.Errorf("not JSON: %w%s", err, hintAt(text, err))
	}
	return errors.New("there is more text after the JSON value")
}

// hintAt names what other languages allow at the place of a mistake.
func hintAt(text string, err error) string {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || syntax.Offset < 1 || int(syntax.Offset) > len(text) {
		return ""
	}
	switch before, rest := text[:syntax.Offset-1], text[syntax.Offset-1:]; {
	case strings.HasPrefix(rest, "NaN") || strings.HasPrefix(rest, "Infinity"):
		return "; JSON has no NaN or Infinity, so write null"
	case rest[0] == '/' || rest[0] == '#':
		return "; JSON has no comments"
	case rest[0] == '\'':
		return "; JSON's strings are in double quotes"
	case (rest[0] == '}' || rest[0] == ']') && strings.HasSuffix(strings.TrimSpace(before), ","):
		return "; JSON has no comma after the last item"
	}
	return ""
}
