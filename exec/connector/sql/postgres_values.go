package sql

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/connector/internal/sqlclient"
	"github.com/gale/gale/exec/tuple"
)

func (postgres) argument(v tuple.Value, c column) (any, error) {
	if v.Kind() == tuple.Nil {
		return nil, nil
	}
	return postgresText(v, c), nil
}

// element describes the items of an array.
func (c column) element() (_ column, isArray bool) {
	declared, isArray := strings.CutSuffix(c.declared, "[]")
	return newColumn(c.name, declared), isArray
}

func postgresText(v tuple.Value, c column) string {
	if element, isArray := c.element(); isArray && v.Kind() == tuple.List {
		return postgresArray(v, element)
	}
	text := asText(v, time.RFC3339Nano)
	switch c.base() {
	case "bytea":
		return `\x` + hex.EncodeToString([]byte(text))
	case "timestamp", "time", "date":
		places, ok := c.places()
		if !ok {
			places = 6
		}
		return cutTime(text, places)
	case "smallint", "integer", "bigint":
		if d, ok := v.Decimal(); ok && v.Kind() == tuple.DecimalKind {
			return d.Trim().String()
		}
	case "bit":
		if v.Kind() == tuple.Bool {
			return map[string]string{"true": "1", "false": "0"}[text]
		}
	}
	return text
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func postgresArray(list tuple.Value, element column) string {
	var items []string
	for _, item := range list.Items() {
		switch {
		case item.Kind() == tuple.Nil:
			items = append(items, "NULL")
		case item.Kind() == tuple.List && !strings.HasPrefix(element.typ, "json"):
			items = append(items, postgresArray(item, element))
		default:
			items = append(items, `"`+arrayEscaper.Replace(postgresText(item, element))+`"`)
		}
	}
	return "{" + strings.Join(items, ",") + "}"
}

// The server turns what has parts into JSON, whatever the types of those.
func (postgres) selected(c column) string {
	switch _, isArray := c.element(); {
	case c.typ == "money":
		return quote(c.name) + "::numeric"
	case isArray, c.typ == "record", strings.HasSuffix(c.typ, "hstore"):
		return "to_json(" + quote(c.name) + ")"
	}
	return quote(c.name)
}

func (postgres) value(value any, c column) any {
	if raw, ok := value.([]byte); ok && c.typ != "bytea" {
		value = string(raw)
	}
	switch v := value.(type) {
	case time.Time:
		return v.UTC()
	case float64:
		if c.typ == "real" {
			return record.Widen(float32(v))
		}
	case string:
		if element, isArray := c.element(); isArray {
			items, _ := sqlclient.DecodeJSON(v) // the server made it
			return postgresItem(items, element)
		}
		switch {
		case c.typ == "numeric", c.typ == "money":
			return sqlclient.ReadDecimal(v)
		case c.declared == "bit(1)":
			return v == "1"
		case c.typ == "json", c.typ == "jsonb", c.typ == "record", strings.HasSuffix(c.typ, "hstore"):
			return sqlclient.ReadJSON(v)
		}
	}
	return value
}

var postgresJSONTimes = map[string]string{
	"timestamp with time zone": time.RFC3339Nano, "timestamp without time zone": "2006-01-02T15:04:05.999999999", "date": time.DateOnly,
}

// postgresItem gives part of an array, from its JSON, the type that a column of its kind would have.
func postgresItem(item any, element column) any {
	switch v := item.(type) {
	case []any:
		for i := range v {
			v[i] = postgresItem(v[i], element)
		}
		return v
	case json.Number, string:
		text := fmt.Sprint(v)
		if at, err := time.Parse(postgresJSONTimes[element.typ], text); err == nil && postgresJSONTimes[element.typ] != "" {
			return at.UTC()
		} else if f, err := strconv.ParseFloat(text, 64); err == nil && (element.typ == "real" || element.typ == "double precision") {
			return f
		} else if raw, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil && element.typ == "bytea" {
			return raw
		} else if element.typ == "numeric" || element.declared == "bit(1)" {
			return postgres{}.value(text, element)
		}
	}
	return tuple.FromExactJSON(item)
}
