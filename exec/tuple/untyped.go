package tuple

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/exec/tuple/instant"
)

// Untyped is text from a format that has no types, such as a cell of a CSV file. It travels as a string, is the same key,
// and reaches Go code and sinks as one. Beside a number or a time it is what it reads as.
type Untyped string

// Untyped adds untyped text.
func (r *Row) Untyped(s string) *Row {
	if r.into != nil {
		return r.putText(UntypedCell, s)
	}
	return r.added(appendString(append(r.encoded, tagUntyped), s))
}

// UntypedAs adds untyped text whose reading depends on where it came from, as that of 1.200 does in a file with decimal commas.
// The note is the DecimalMark of its numbers, the time that it names, or the error that says why it names none.
func (r *Row) UntypedAs(s string, note any) *Row {
	switch n := note.(type) {
	case error:
		note = n.Error()
	case DecimalMark:
		note = int(n)
	}
	r.encoded = append(r.encoded, tagUntyped)
	return r.Noted(s, note)
}

// Derived returns untyped text that was made from v. A part of v keeps its decimal mark; other text may have had its marks replaced.
func (v Value) Derived(text string) Value {
	var row Row
	if mark := v.mark(); mark != LikelyPoint && strings.Contains(v.String(), text) {
		row.UntypedAs(text, mark)
	} else {
		row.Untyped(text)
	}
	return Value{string(row.encoded)}
}

func (v Value) mark() DecimalMark {
	mark, _ := v.Note().Int()
	return DecimalMark(mark)
}

// Noted adds text with a note, which only Value.Note shows. The note stays with the value wherever that is passed on whole.
func (r *Row) Noted(s string, note any) *Row {
	noted, err := appendAny(append(r.encoded, tagNoted), note, 1)
	if err != nil {
		return r.Text(s)
	}
	return r.added(appendString(noted, s))
}

// Note returns what Row.Noted was given, or nil.
func (v Value) Note() Value {
	raw := v.raw
	if v.IsUntyped() {
		raw = raw[1:]
	}
	if raw == "" || raw[0] != tagNoted {
		return Value{}
	}
	note, _ := cut(raw[1:])
	return note
}

// IsUntyped reports whether the value is text from a format that has no types.
func (v Value) IsUntyped() bool { return v.raw != "" && v.raw[0] == tagUntyped }

// ValueOf returns a Go value of any type that a tuple can carry.
func ValueOf(v any) (Value, error) {
	encoded, err := appendAny(nil, v, 0)
	if err != nil {
		return Value{}, err
	}
	return Value{string(encoded)}, nil
}

// Number returns a finite number of any kind, or the one that text reads as. For any other value the error is ErrNotNumber.
func (v Value) Number() (Decimal, error) {
	d, isNumber, err := v.number()
	if !isNumber {
		err = fmt.Errorf("%.40q is %w", v.String(), ErrNotNumber)
	}
	return d, err
}

func (v Value) number() (d Decimal, isNumber bool, err error) {
	if tag, _ := v.tag(); tag == tagInt {
		return NewDecimal(first(v.Int()), 0), true, nil
	}
	text, isText := v.Text()
	if !isText {
		d, isNumber = v.Decimal()
		return d, isNumber, nil
	}
	if note := v.Note(); note.Kind() == String && v.IsUntyped() {
		return d, true, errors.New(note.String())
	}
	return readNumber(text, v.mark())
}

// Reading returns the Decimal or time.Time that text reads as, or nil if it reads as neither. A time that names no zone is in
// the one given. The error is for text that has two readings, such as 1,200 or 03/04/2026.
// Typed text reads as a number only in the plain spelling.
func (v Value) Reading(zone *time.Location) (any, error) {
	text, _ := v.Text()
	if at, ok := v.Note().Time(); ok && v.IsUntyped() {
		return at, nil
	}
	if v.IsUntyped() || isPlainNumber(strings.TrimSpace(text)) {
		if d, isNumber, err := v.number(); err == nil && isNumber {
			return d, nil
		} else if isNumber && !errors.Is(err, errDigits) {
			return nil, err
		}
	}
	if !instant.Resembles(text) {
		return nil, nil
	}
	at, err := (&instant.Parser{Zone: zone}).Parse(text)
	if err == nil {
		return at, nil
	} else if errors.Is(err, instant.ErrNotTime) || !v.IsUntyped() {
		return nil, nil
	}
	return nil, err
}

// truths has what databases, YAML and spreadsheets in Europe write.
var truths = func() map[string]bool {
	all := map[string]bool{}
	for pair := range strings.FieldsSeq("true/false yes/no 1/0 t/f y/n on/off wahr/falsch ja/nein vrai/faux oui/non verdadero/falso vero/falso waar/onwaar") {
		yes, no, _ := strings.Cut(pair, "/")
		all[yes], all[no] = true, false
	}
	return all
}()

// IsMissing reports whether text is one of the ways to say that there is no value.
func IsMissing(text string) bool {
	return len(text) <= len("unknown") &&
		slices.Contains([]string{"", "-", "?", "na", "n/a", "nan", "null", "none", "nil", `\n`, "#n/a", "unknown"}, strings.ToLower(text))
}

// ReadBool reads true, false, yes, no, 1, 0 and their like, in either letter case.
func ReadBool(text string) (truth, ok bool) {
	truth, ok = truths[strings.ToLower(strings.TrimSpace(text))]
	return truth, ok
}
