package expr

import (
	"sync"

	"github.com/gale/gale/exec/topology"
)

// Condition compiles an expression over some fields into a test that any goroutine may call. Its error is from Reject.
func Condition(source string, fields []string) (func(topology.Tuple) (bool, error), error) {
	where, err := compile(source, fields)
	if err != nil {
		return nil, err
	}
	spare := sync.Pool{New: func() any { return newBolt(fields, where, nil, nil) }}
	return func(in topology.Tuple) (bool, error) {
		b := spare.Get().(*bolt)
		defer spare.Put(b)
		return b.passes(in)
	}, nil
}
