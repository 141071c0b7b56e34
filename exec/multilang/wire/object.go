package wire

import (
	"fmt"

	"github.com/gale/gale/exec/tuple"
)

// Object is a map among a message's Values, in the order in which the child wrote it.
type Object struct {
	Names  []string
	Values []any
}

// ValueOf is tuple.ValueOf for one of a message's Values. Its maps keep their order.
func ValueOf(value any) (tuple.Value, error) {
	var err error
	switch sent := value.(type) {
	case []any:
		items := make([]any, len(sent))
		for i, item := range sent {
			if items[i], err = encodable(item); err != nil {
				return tuple.Value{}, err
			}
		}
		value = items
	case Object:
		if value, err = sent.tuple(); err != nil {
			return tuple.Value{}, err
		}
	}
	return tuple.ValueOf(value)
}

func encodable(value any) (any, error) {
	switch value.(type) {
	case []any, Object:
		return ValueOf(value)
	}
	return value, nil
}

// tuple returns the one kind of map that is encoded unsorted.
func (o Object) tuple() (tuple.Tuple, error) {
	if len(o.Names) == 1 && isReserved(o.Names[0]) {
		return tuple.Tuple{}, fmt.Errorf("a map's only key is %s, which is reserved", o.Names[0])
	}
	var row tuple.Row
	for _, value := range o.Values {
		value, err := encodable(value)
		if err != nil {
			return tuple.Tuple{}, err
		}
		row.Any(value)
	}
	var schema tuple.Schema
	schema.Fields = o.Names
	encoded, err := row.Encoded()
	return tuple.New(&schema, 0, string(encoded)), err
}

func isReserved(name string) bool {
	return name == bytesKey || name == decimalKey || name == unsupportedKey
}
