package sqlclient

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/tuple"
)

// ReadDecimal gives NaN and the infinities as floats, and a number with more digits than a decimal may have as text.
func ReadDecimal(text string) any {
	if d, err := tuple.ParseDecimal(text); err == nil {
		return d
	} else if f, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "0123456789") {
		return f
	}
	return text
}

// DecodeJSON leaves numbers as they are written.
func DecodeJSON(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

// ReadJSON gives text that is no JSON as it is. Only PostgreSQL rules that out.
func ReadJSON(text string) any {
	if value, ok := DecodeJSON(text); ok {
		return tuple.FromExactJSON(value)
	}
	return text
}
