package sql

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/connector/internal/sqlclient"
	"github.com/gale/gale/exec/tuple"
)

const mySQLTime = "2006-01-02 15:04:05.000000"

// plainTime matches text that the server reads whole as a date or a time. In a comparison it ignores any rest.
var plainTime = regexp.MustCompile(`^-?\d[\d\-/.]*([ T:][\d:.]+)?$`)

// argument has the type of its column, because the server converts any other with few complaints:
// it takes a number for an ENUM's index, and compares text with a number by its leading digits.
func (*mySQL) argument(v tuple.Value, c column) (any, error) {
	if v.Kind() == tuple.Nil {
		return nil, nil
	} else if f, _ := v.Float(); v.Kind() == tuple.Float && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return nil, fmt.Errorf("MySQL cannot store %s", v)
	}
	switch c.base() {
	case "bit":
		if raw, _ := v.Bytes(); v.Kind() == tuple.Bytes {
			return raw, nil
		}
		return mySQLNumber(v, c)
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year", "decimal", "float", "double":
		return mySQLNumber(v, c)
	case "date", "datetime", "timestamp", "time":
		text := asText(v, mySQLTime)
		if at, err := time.Parse(time.RFC3339Nano, strings.Replace(text, " ", "T", 1)); err == nil {
			text = at.UTC().Format(mySQLTime)
		} else if text = strings.TrimSpace(text); !plainTime.MatchString(text) {
			return nil, fmt.Errorf("%.40q is no time, and its column is of type %s", text, c.typ)
		}
		places, _ := c.places()
		return cutTime(text, places), nil
	case "enum", "set":
		text := asText(v, mySQLTime)
		if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && !strings.Contains(","+c.size+",", ",'"+text+"',") {
			return nil, fmt.Errorf("%.40q is not among the values of its column, which is of type %.200s", text, c.declared)
		}
	}
	if raw, _ := v.Bytes(); v.Kind() == tuple.Bytes {
		return raw, nil
	}
	return asText(v, mySQLTime), nil
}

func mySQLNumber(v tuple.Value, c column) (any, error) {
	if n, ok := v.Int(); ok && v.Kind() == tuple.Int && strings.HasSuffix(c.base(), "int") {
		return n, nil
	} else if f, _ := v.Float(); v.Kind() == tuple.Float && c.base() == "double" {
		return f, nil
	}
	text := asText(v, mySQLTime)
	if v.Kind() == tuple.Bool {
		text = map[string]string{"true": "1", "false": "0"}[text]
	}
	d, err := tuple.ParseDecimal(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("%.40q is no number, and its column is of type %s", text, c.typ)
	}
	n, fits := d.Int()
	switch base := c.base(); {
	case base == "decimal":
		return d.String(), nil
	case (base == "float" || base == "double") && !math.IsInf(d.Float(), 0):
		return d.Float(), nil
	case !d.IsWhole():
		return nil, fmt.Errorf("%.40s would be rounded, because its column is of type %s", text, c.typ)
	case base == "year" && 0 < n && n < 100:
		return nil, fmt.Errorf("%d would be taken for another year", n)
	case fits:
		return n, nil
	}
	if n, err := strconv.ParseUint(d.Trim().String(), 10, 64); err == nil {
		return n, nil
	}
	return nil, fmt.Errorf("%.40s is too large for its column, which is of type %s", text, c.typ)
}

func (*mySQL) selected(c column) string {
	switch c.base() {
	case "bit":
		return "CAST(" + quote(c.name) + " AS UNSIGNED)"
	case "float": // as text it has only six digits
		return quote(c.name) + " + 0e0"
	}
	return quote(c.name)
}

var mySQLBinary = regexp.MustCompile(`(blob|binary|geometry|point|linestring|polygon|collection|vector)$`)

func (*mySQL) value(value any, c column) any {
	switch v := value.(type) {
	case time.Time:
		if v.IsZero() { // 0000-00-00
			return nil
		}
	case float64:
		if c.base() == "float" {
			return record.Widen(float32(v))
		}
	case uint64:
		if v <= math.MaxInt64 {
			value = int64(v)
		}
	case []byte:
		switch base := c.base(); {
		case mySQLBinary.MatchString(base):
			return v
		case base == "decimal":
			return sqlclient.ReadDecimal(string(v))
		case base == "json", base == "bigint", base == "bit": // the driver spells out an integer beyond an int64
			return sqlclient.ReadJSON(string(v))
		}
		return string(v)
	}
	if c.declared == "tinyint(1)" || c.declared == "bit(1)" {
		return readBoolean(value)
	}
	return value
}
