package expr

import (
	"sync"

	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/topology"
)

// Condition compiles an expression over some fields into a test that any goroutine may call. Its error is from Reject.
// The plan is the same test for columns.
func Condition(source string, fields []string) (holds func(topology.Tuple) (bool, error), plan *scalar.Expr, _ error) {
	where, err := compile(source, fields)
	if err != nil {
		return nil, nil, err
	}
	spare := sync.Pool{New: func() any { return newBolt(fields, where, nil, nil) }}
	return func(in topology.Tuple) (bool, error) {
		b := spare.Get().(*bolt)
		defer spare.Put(b)
		return b.passes(in)
	}, &where.plan, nil
}
