package lake

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

// Limits on the bytes of a path that has been filled in. They leave room for what is added to a file's name.
const (
	maxFolderName, maxStem = 255, 160
	maxPath                = 920
)

// NullName is Hive's for the folder of a null or empty value.
const NullName = "__HIVE_DEFAULT_PARTITION__"

// template is a path with fields in it.
type template struct {
	// root is the folder before the first field. It is empty or ends in a slash.
	root string
	// parts give the rest, up to the extension.
	parts     []part
	extension string
}

// part is some text, or else a field with an optional layout.
type part struct {
	text, field, layout string
}

// HasFields reports whether a path names a field in braces.
func HasFields(path string) bool {
	t, err := parseTemplate(path, "")
	return err == nil && len(t.fields()) > 0
}

// parseTemplate takes a last name with no extension for a folder, whose files get the usual one.
func parseTemplate(written, usualExtension string) (t template, _ error) {
	var text strings.Builder
	for rest := written; rest != ""; {
		switch inside, after, closed := strings.Cut(rest[1:], "}"); {
		case strings.HasPrefix(rest, "{{") || strings.HasPrefix(rest, "}}"):
			text.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] != '{':
			text.WriteByte(rest[0])
			rest = rest[1:]
		case !closed || inside == "" || inside[0] == ':':
			return t, errors.New("a { in the path must begin {field} or {field:LAYOUT}; write {{ for one that is part of a name")
		default:
			field, layout, _ := strings.Cut(inside, ":")
			t.parts, rest = append(t.parts, part{text: text.String()}, part{field: field, layout: layout}), after
			text.Reset()
		}
	}
	last := text.String()
	if t.extension = extensionOf(last); t.extension != "" {
		last = strings.TrimSuffix(last, t.extension)
	} else {
		last, t.extension = strings.TrimSuffix(last, "/")+"/", usualExtension
	}
	if strings.HasSuffix(last, "/") || last == "" && len(t.parts) == 0 {
		last += "part"
	}
	t.parts = append(t.parts, part{text: last})
	first := &t.parts[0]
	t.root, first.text = path.Split(first.text)
	return t, t.check()
}

// extensionOf includes that of a compression.
func extensionOf(name string) string {
	extension := path.Ext(name)
	if strings.ContainsFunc(extension, func(r rune) bool { return r != '.' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) || len(extension) < 2 {
		return ""
	} else if compressors[extension] != nil {
		return extensionOf(strings.TrimSuffix(name, extension)) + extension
	}
	return extension
}

// sampleTime differs from the time of a layout in every part.
var sampleTime = time.Date(2031, 11, 28, 21, 37, 48, 123456789, time.UTC)

// sample returns a name such as appendName gives.
func (t template) sample() (name string) {
	for _, p := range t.parts {
		if name += p.text + sampleTime.Format(p.layout); p.field != "" && p.layout == "" {
			name += "x"
		}
	}
	return name
}

func (t template) check() error {
	for _, p := range t.parts {
		if p.layout != "" && sampleTime.Format(p.layout) == p.layout {
			return fmt.Errorf("%q is no Go time layout: write the time 2006-01-02 15:04:05 as it should look, as in {%s:2006-01-02}", p.layout, p.field)
		}
	}
	if slices.ContainsFunc(strings.Split(t.sample(), "/"), func(name string) bool { return name == "" || name == "." || name == ".." }) {
		return errors.New("after its first field the path may have no folder that is empty, . or ..; put those before it")
	} else if scheme, rest, _ := strings.Cut(t.root, "://"); IsURL(t.root) && rest == "" {
		return fmt.Errorf("the path must begin %s://BUCKET/, with no field in the bucket's name", scheme)
	}
	return t.checkLength(t.sample())
}

func (t template) checkLength(name string) error {
	if len(t.root)+len(name) > maxPath {
		return fmt.Errorf("its path would have more than the limit of %d bytes", maxPath)
	}
	for len(name) > maxStem {
		first, rest, isFolder := strings.Cut(name, "/")
		if !isFolder {
			return fmt.Errorf("the name of its file, %.40q…, would have more than the limit of %d bytes", first, maxStem)
		} else if len(first) > maxFolderName {
			return fmt.Errorf("the name of its folder, %.40q…, would have more than the limit of %d bytes", first, maxFolderName)
		}
		name = rest
	}
	return nil
}

func (t template) fields() (fields []string) {
	for _, p := range t.parts {
		if p.field != "" {
			fields = append(fields, p.field)
		}
	}
	return fields
}

// appendName appends a tuple's path from the root up to the extension. Buf must be empty.
func (t template) appendName(buf []byte, in tuple.Tuple, zone *time.Location) ([]byte, error) {
	for _, p := range t.parts {
		if p.field == "" {
			buf = append(buf, p.text...)
			continue
		}
		v := in.Field(p.field)
		if p.layout == "" || v.Kind() == tuple.Nil {
			buf = appendEscaped(buf, textOf(v))
			continue
		}
		at, err := timeOf(v, zone)
		if err != nil {
			return buf, fmt.Errorf("the path needs a time in %s: %w", p.field, err)
		}
		buf = at.In(zone).AppendFormat(buf, p.layout)
	}
	return buf, t.checkLength(view.String(buf))
}

func timeOf(v tuple.Value, zone *time.Location) (time.Time, error) {
	if at, ok := v.Time(); ok {
		return at, nil
	}
	nanos, err := v.EventTime()
	if text, isText := v.Text(); err != nil && isText && instant.Resembles(text) { // it may only lack a zone
		if reading, _ := v.Reading(zone); reading != nil {
			if at, ok := reading.(time.Time); ok {
				return at, nil
			}
		}
	}
	return time.Unix(0, nanos), err
}

// textOf gives values that are equal as keys one spelling.
func textOf(v tuple.Value) string {
	switch v.Kind() {
	case tuple.Nil:
		return ""
	case tuple.Time:
		at, _ := v.Time()
		return at.UTC().Format(time.RFC3339Nano)
	case tuple.DecimalKind:
		d, _ := v.Decimal()
		return d.Trim().String()
	case tuple.String, tuple.Bytes:
		text, _ := v.Text()
		return text
	}
	return strings.Trim(v.String(), `"`)
}

// appendEscaped escapes what Hive does. It also escapes what would hide a name, and what is no name: only dots, or bytes that are not UTF-8.
func appendEscaped(buf []byte, text string) []byte {
	if text == "" {
		text = NullName
	}
	starts := len(buf) == 0 || buf[len(buf)-1] == '/'
	hides := starts && (text[0] == '.' || text[0] == '_') || strings.Trim(text, ".") == ""
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if i == 0 && hides || r < ' ' || r == utf8.RuneError || r >= 0x7f && r <= 0x9f || strings.ContainsRune(`"#%'*/:=?\{}[]^`, r) {
			for _, b := range []byte(text[i : i+size]) {
				buf = fmt.Appendf(buf, "%%%02X", b)
			}
		} else {
			buf = append(buf, text[i:i+size]...)
		}
		i += size
	}
	return buf
}
