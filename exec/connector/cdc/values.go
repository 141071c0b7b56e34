package cdc

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/sqlclient"
)

var streamTypes = map[string]conf.Type{
	"bool": conf.BoolType, "int2": conf.IntType, "int4": conf.IntType, "int8": conf.IntType, "oid": conf.IntType,
	"float4": conf.FloatType, "float8": conf.FloatType, "numeric": conf.DecimalType, "money": conf.DecimalType, "bytea": conf.BytesType,
	"timestamptz": conf.TimeType, "timestamp": conf.TimeType, "date": conf.TimeType, "json": "", "jsonb": "",
}

// streamType is "" for JSON, which may hold any.
func (c column) streamType() conf.Type {
	if typ, special := streamTypes[c.Base]; c.Listed {
		return conf.ListType
	} else if special {
		return typ
	}
	return conf.TextType
}

// value reads the server's text. What gale has no type for stays text, as does a time that is infinite.
func (c column) value(text string, arrays *pgtype.Map) any {
	var array pgtype.Array[pgtype.Text]
	if !c.Listed {
		return c.scalar(text)
	} else if arrays.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array) != nil {
		return text
	}
	items := make([]any, len(array.Elements))
	for i, item := range array.Elements {
		if item.Valid {
			items[i] = c.scalar(item.String)
		}
	}
	for d := len(array.Dims) - 1; d > 0; d-- {
		var outer []any
		for length := int(array.Dims[d].Length); len(items) > 0; items = items[length:] {
			outer = append(outer, items[:length])
		}
		items = outer
	}
	return items
}

func (c column) scalar(text string) any {
	switch c.Base {
	case "bool":
		return text == "t"
	case "int2", "int4", "int8", "oid":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
	case "float4", "float8":
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	case "numeric":
		return sqlclient.ReadDecimal(text)
	case "money":
		return sqlclient.ReadDecimal(plainAmount(text, int(c.Places)))
	case "json", "jsonb":
		return sqlclient.ReadJSON(text)
	case "bytea":
		if raw, err := hex.DecodeString(strings.TrimPrefix(text, `\x`)); err == nil {
			return raw
		}
	case "timestamptz":
		if t := (pgtype.Timestamptz{}); t.Scan(text) == nil && t.InfinityModifier == pgtype.Finite {
			return t.Time.UTC()
		}
	case "timestamp":
		if t := (pgtype.Timestamp{}); t.Scan(text) == nil && t.InfinityModifier == pgtype.Finite {
			return t.Time
		}
	case "date":
		if t := (pgtype.Date{}); t.Scan(text) == nil && t.InfinityModifier == pgtype.Finite {
			return t.Time
		}
	}
	return text
}

// plainAmount spells money as a number, whatever the server's locale has put round its digits.
func plainAmount(text string, places int) string {
	digits := strings.Repeat("0", places+1) + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }), "")
	amount := strings.TrimSuffix(digits[:len(digits)-places]+"."+digits[len(digits)-places:], ".")
	if strings.ContainsAny(text, "-(") {
		return "-" + amount
	}
	return amount
}
