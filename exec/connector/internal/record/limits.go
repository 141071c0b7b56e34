// Package record has what Avro and Protobuf share: the limits on a record, and how a tuple's values fit a schema's types.
package record

import (
	"errors"
	"fmt"
)

// Limits on one record. A few bytes can stand for any number of values, so its size bounds nothing.
const (
	MaxValues = 1_000_000
	MaxMaps   = 100_000
	MaxDepth  = 60
)

// ErrLimit is the cause of each refusal by a Budget.
var ErrLimit = errors.New("the record is past a limit")

// Budget counts what one record has. The zero Budget is a new one.
type Budget struct{ values, maps, depth int }

// Value counts a value of any kind.
func (b *Budget) Value() error {
	if b.values++; b.values > MaxValues {
		return fmt.Errorf("%w: it has more than a million values", ErrLimit)
	}
	return nil
}

// Bytes counts a default, which each use copies, as a value for each 16 of its bytes.
func (b *Budget) Bytes(size int) error {
	b.values += size / 16
	return b.Value()
}

// Enter counts a list, or else a record or map, that is open until Leave.
func (b *Budget) Enter(list bool) error {
	if b.depth++; !list {
		b.maps++
	}
	switch {
	case b.depth > MaxDepth:
		return fmt.Errorf("%w: it is nested more than %d deep", ErrLimit, MaxDepth)
	case b.maps > MaxMaps:
		return fmt.Errorf("%w: it has more than 100,000 records and maps within it", ErrLimit)
	}
	return nil
}

// Leave undoes Enter's depth.
func (b *Budget) Leave() { b.depth-- }

// At adds a step to the path that leads to an error's value. It returns nil for nil.
func At(step any, err error) error {
	if err == nil || errors.Is(err, ErrLimit) {
		return err
	} else if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{fmt.Sprintf("%.60v.%s", fmt.Sprint(step), inner.path), inner.cause}
	}
	return &pathError{fmt.Sprintf("%.60v", fmt.Sprint(step)), err}
}

type pathError struct {
	path  string
	cause error
}

func (e *pathError) Error() string { return fmt.Sprintf("field %q: %v", e.path, e.cause) }
