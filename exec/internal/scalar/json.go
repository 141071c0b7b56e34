package scalar

import (
	"encoding/json"

	"github.com/gale/gale/exec/tuple"
)

// opNames stand for the operations between a node and its workers, which may be of other versions. One with no name is read as Opaque.
var opNames = map[Op]string{
	Field: "field", Constant: "constant", Equal: "=", Same: "==", Less: "<", LessOrEqual: "<=", More: ">", MoreOrEqual: ">=",
	And: "and", Or: "or", Not: "not", If: "if", Coalesce: "??",
	Add: "+", Subtract: "-", Multiply: "*", Divide: "/", Remainder: "%", Negate: "negate", ToInt: "int", ToFloat: "float",
	Contains: "contains", HasPrefix: "prefix", HasSuffix: "suffix", Matches: "matches", Length: "length", Lower: "lower", Upper: "upper", Trim: "trim",
}

type exprJSON struct {
	Op    string `json:"op,omitempty"`
	Args  []Expr `json:"args,omitempty"`
	Name  string `json:"name,omitempty"`
	Value []byte `json:"value,omitempty"`
}

func (e Expr) MarshalJSON() (_ []byte, err error) {
	j := exprJSON{Op: opNames[e.Op], Args: e.Args, Name: e.Name}
	if e.Op == Constant {
		if j.Value, err = new(tuple.Row).Value(e.Value).Encoded(); err != nil {
			return nil, err
		}
	}
	return json.Marshal(j)
}

func (e *Expr) UnmarshalJSON(text []byte) error {
	var j exprJSON
	err := json.Unmarshal(text, &j)
	*e = Expr{}
	for op, name := range opNames {
		if name == j.Op {
			*e = Expr{Op: op, Args: j.Args, Name: j.Name}
		}
	}
	if e.Op == Constant {
		e.Value = tuple.New(&tuple.Schema{Fields: []string{"value"}}, 0, string(j.Value)).At(0)
	}
	return err
}
