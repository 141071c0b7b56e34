package expr

import (
	"fmt"
	"sync"

	"github.com/gale/gale/conf"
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

// CheckCondition returns the error that a filter bolt would have with an input of these fields and types.
func CheckCondition(source string, fields []string, types conf.Types) error {
	where, err := compile(source, fields)
	if err != nil {
		return err
	}
	return where.checkTruth(types)
}

func (e *expression) checkTruth(types conf.Types) error {
	result, err := e.resultType(types)
	if err == nil && result != "" && result != conf.BoolType && result != conf.UntypedType {
		err = fmt.Errorf("`%s` is of type %s, not true or false", e.source, result)
	}
	return err
}
