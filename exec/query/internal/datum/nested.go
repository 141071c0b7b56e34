package datum

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// An array is a tuple's list, and a JSON value any of a tuple's values. So a field that `parse` has read needs no cast.

// Items returns those of an Array.
func (d Datum) Items() (items []Datum) {
	for _, item := range d.raw.Items() {
		items = append(items, From(item))
	}
	return items
}

func arrayOf(items []Datum) Datum {
	values := make([]tuple.Value, len(items))
	for i, item := range items {
		values[i] = item.Value()
	}
	return OfAny(values)
}

func (d Datum) arrayText() string {
	var texts []string
	for _, item := range d.Items() {
		text := joined([]Datum{item}, "").text
		if item.Kind == Null {
			text = "NULL"
		} else if item.Kind != Array && (text == "" || strings.EqualFold(text, "null") || strings.ContainsAny(text, "{},\"\\ \t\n")) {
			text = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
		}
		texts = append(texts, text)
	}
	return "{" + strings.Join(texts, ",") + "}"
}

func concatenate(a []Datum) Datum {
	if a[0].Kind != Array && a[1].Kind != Array {
		return OfText(a[0].String() + a[1].String())
	}
	var items []Datum
	for _, d := range a {
		if d.Kind == Array {
			items = append(items, d.Items()...)
		} else {
			items = append(items, d)
		}
	}
	return arrayOf(items)
}

// json reads text, and takes any other value as it is.
func (d Datum) json() Datum {
	if !d.Kind.IsText() {
		return Datum{Kind: JSON, raw: d.Value()}
	} else if !json.Valid([]byte(d.text)) {
		return d.isNo(JSON)
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(d.text))
	decoder.UseNumber()
	must(0, decoder.Decode(&value))
	return Datum{Kind: JSON, raw: must(tuple.ValueOf(tuple.FromExactJSON(value)))}
}

// scalar returns a JSON value that is no list or map as SQL's own.
func (d Datum) scalar(wanted Kind) Datum {
	if d.raw.Kind() == tuple.Map || d.raw.Kind() == tuple.List {
		return d.isNo(wanted)
	}
	return From(d.raw)
}

// jsonText writes a value as jsonb does, with the shorter keys first.
func jsonText(v tuple.Value) string {
	var parts []string
	switch v.Kind() {
	case tuple.List:
		for _, item := range v.Items() {
			parts = append(parts, jsonText(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case tuple.Map:
		var entries [][2]tuple.Value
		for key, value := range v.Entries() {
			entries = append(entries, [2]tuple.Value{key, value})
		}
		slices.SortFunc(entries, func(a, b [2]tuple.Value) int {
			return cmp.Or(len(a[0].String())-len(b[0].String()), strings.Compare(a[0].String(), b[0].String()))
		})
		for _, entry := range entries {
			parts = append(parts, jsonText(entry[0])+": "+jsonText(entry[1]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return string(bytes.TrimSpace(v.AppendJSON(nil)))
}

// member follows keys and indexes, which count from 0 or back from the end.
func member(d Datum, path []Datum) Datum {
	for _, step := range path {
		within, key := d.raw, step.String()
		d = Datum{}
		for name, value := range within.Entries() {
			if name.String() == key {
				d = Datum{Kind: JSON, raw: value}
			}
		}
		for i, item := range within.Items() {
			if strconv.Itoa(i) == key || strconv.Itoa(i-within.Len()) == key {
				d = Datum{Kind: JSON, raw: item}
			}
		}
	}
	return d
}

func unquoted(d Datum) Datum {
	if d.raw.Kind() == tuple.Nil {
		return Datum{}
	} else if d.raw.Kind() == tuple.String {
		return OfText(d.raw.String())
	}
	return d.To(Text)
}

// pathOf takes an array, or text such as {a,0,b}.
func pathOf(d Datum) []Datum {
	if d.Kind.IsText() {
		d = OfAny(strings.FieldsFunc(d.text, func(r rune) bool { return strings.ContainsRune(`{},"`, r) }))
	}
	return d.To(Array).Items()
}

var jsonTypes = map[tuple.Kind]string{tuple.Nil: "null", tuple.Bool: "boolean", tuple.Int: "number", tuple.Float: "number", tuple.DecimalKind: "number", tuple.List: "array", tuple.Map: "object"}

var nestedFunctions = map[string]Function{
	"array":              {"?+", Array, arrayOf},
	"cardinality":        {"a|i", Int, func(a []Datum) Datum { return cardinality(a[0], len(a) == 2) }},
	"jsonb_array_length": {"j", Int, func(a []Datum) Datum { return cardinality(a[0].To(Array), false) }},
	"array_to_string":    {"at", Text, func(a []Datum) Datum { return joined(a[0].Items(), a[1].text) }},
	"[]": {"**", Null, func(a []Datum) Datum {
		if a[0].Kind != Array {
			return member(a[0].To(JSON), a[1:])
		} else if i := a[1].To(Int).n; i >= 1 && i <= int64(a[0].raw.Len()) {
			return From(member(a[0], []Datum{OfInt(i - 1)}).raw)
		}
		return Datum{}
	}},
	"->":                      {"j*", JSON, func(a []Datum) Datum { return member(a[0], a[1:]) }},
	"->>":                     {"j*", Text, func(a []Datum) Datum { return unquoted(member(a[0], a[1:])) }},
	"#>":                      {"j*", JSON, func(a []Datum) Datum { return member(a[0], pathOf(a[1])) }},
	"#>>":                     {"j*", Text, func(a []Datum) Datum { return unquoted(member(a[0], pathOf(a[1]))) }},
	"jsonb_extract_path":      {"jtt+", JSON, func(a []Datum) Datum { return member(a[0], a[1:]) }},
	"jsonb_extract_path_text": {"jtt+", Text, func(a []Datum) Datum { return unquoted(member(a[0], a[1:])) }},
	"jsonb_typeof":            {"j", Text, func(a []Datum) Datum { return OfText(cmp.Or(jsonTypes[a[0].raw.Kind()], "string")) }},
	"to_jsonb":                {"*", JSON, func(a []Datum) Datum { return Datum{Kind: JSON, raw: a[0].Value()} }},
	"?": {"jt", Bool, func(a []Datum) Datum {
		if a[0].raw.Kind() == tuple.List {
			return OfBool(slices.ContainsFunc(a[0].Items(), func(item Datum) bool { return item.Kind == Text && item.text == a[1].text }))
		}
		return OfBool(member(a[0], a[1:]).Kind != Null)
	}},
	"jsonb_build_object": {"?+", JSON, func(a []Datum) Datum {
		object := map[string]tuple.Value{}
		for ; len(a) > 0; a = a[2:] {
			if len(a) == 1 || a[0].Kind == Null {
				Fail("an object needs pairs of a key that is not null and a value")
			}
			object[a[0].String()] = a[1].Value()
		}
		return OfAny(object)
	}},
}

// cardinality is null for an empty array where a dimension is asked for.
func cardinality(array Datum, ofDimension bool) Datum {
	if ofDimension && array.raw.Len() == 0 {
		return Datum{}
	}
	return OfInt(array.raw.Len())
}

// Sets are the functions that give rows. Each returns an array with an item for each.
var Sets = map[string]Function{
	"unnest":                    {"a", Array, func(a []Datum) Datum { return a[0] }},
	"string_to_table":           textFunctions["string_to_array"],
	"regexp_split_to_table":     patternFunctions["regexp_split_to_array"],
	"jsonb_array_elements":      elements,
	"json_array_elements":       elements,
	"jsonb_array_elements_text": elementsAsText,
	"json_array_elements_text":  elementsAsText,
}

var (
	elements       = Function{"j", Array, func(a []Datum) Datum { return a[0].To(Array) }}
	elementsAsText = Function{"j", Array, func(a []Datum) Datum {
		var texts []Datum
		for _, item := range a[0].To(Array).raw.Items() {
			texts = append(texts, unquoted(Datum{Kind: JSON, raw: item}))
		}
		return arrayOf(texts)
	}}
)
