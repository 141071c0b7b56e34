package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/scalar"
)

type expression struct {
	source  string
	fields  []string
	program *vm.Program
	plan    scalar.Expr
	// copies is the field that the expression is nothing more than, or "".
	copies string
}

// compile checks an expression as it is written, and then makes a program of it in which gale's own values work.
func compile(source string, fields []string) (*expression, error) {
	e := &expression{source: source, fields: fields}
	root, err := e.checked(nil)
	if err != nil {
		return nil, err
	}
	e.copies, e.plan = fieldOf(root, fields), plan(source, fields)
	if e.copies != "" { // the checker may have simplified it
		e.plan = scalar.Expr{Op: scalar.Field, Name: e.copies}
	}
	e.program, err = e.build(nil, &rewriter{literals: map[ast.Node]literal{}})
	return e, err
}

func fieldOf(node ast.Node, fields []string) (name string) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		name = n.Value
	case *ast.MemberNode:
		if property, ok := n.Property.(*ast.StringNode); ok && n.Node.String() == "$env" {
			name = property.Value
		}
	}
	if !slices.Contains(fields, name) {
		return ""
	}
	return name
}

func (e *expression) mentions(field string) bool {
	return strings.Contains(e.source, field) || strings.Contains(e.source, "$env")
}

func (e *expression) checked(known conf.Types) (ast.Node, error) {
	program, err := e.build(known, &loosener{e.fields, known})
	if err != nil {
		return nil, err
	}
	return program.Node(), nil
}

// loosener hides from the checker that trim and its like give text, unless they take typed text. Otherwise the result may be a number too.
type loosener struct {
	fields []string
	known  conf.Types
}

func (l *loosener) Visit(node *ast.Node) {
	if n, ok := (*node).(*ast.BuiltinNode); ok && slices.Contains(keepsUntyped, n.Name) && len(n.Arguments) > 0 && !l.isTyped(n) {
		*node = call("text", n)
	}
}

func (l *loosener) isTyped(node ast.Node) bool {
	if n, ok := node.(*ast.BuiltinNode); ok && len(n.Arguments) > 0 {
		return n.Name == "string" || slices.Contains(keepsUntyped, n.Name) && l.isTyped(n.Arguments[0])
	}
	return l.known[fieldOf(node, l.fields)] == conf.TextType
}

// checkerTypes leaves out untyped text and decimals, which go with values of several types.
var checkerTypes = map[conf.Type]reflect.Type{
	conf.BoolType: reflect.TypeFor[bool](), conf.IntType: reflect.TypeFor[int](), conf.FloatType: reflect.TypeFor[float64](),
	conf.TextType: reflect.TypeFor[string](), conf.TimeType: reflect.TypeFor[time.Time](),
}

func (e *expression) build(known conf.Types, rewriters ...ast.Visitor) (*vm.Program, error) {
	env, names := types.Map{}, &resolver{}
	for _, field := range e.fields {
		env[field] = types.Any
		if t := checkerTypes[known[field]]; t != nil {
			env[field] = types.TypeOf(reflect.Zero(t).Interface())
		}
	}
	options := []expr.Option{expr.Env(env), expr.Patch(names)}
	for name, function := range functions {
		options = append(options, expr.Function(prefix+name, function))
	}
	for _, r := range rewriters {
		options = append(options, expr.Patch(r))
	}
	program, err := expr.Compile(e.source, options...)
	if names.err != nil {
		return nil, e.explain(names.err)
	} else if err == nil {
		return program, nil
	} else if name, ok := strings.CutPrefix(causeOf(err), "unknown name "); ok {
		err = errors.New(conf.NoSuchField("the input", name, e.fields))
	}
	return nil, e.explain(err)
}

func (e *expression) explain(err error) error {
	return fmt.Errorf("in `%s`: %s", e.source, causeOf(err))
}

// causeOf leaves out the library's drawing of the source, which takes several lines.
func causeOf(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return located.Message
	}
	return err.Error()
}

// resultType finds the mismatches between an expression and its input's types, and returns its own type if that is certain.
func (e *expression) resultType(known conf.Types) (conf.Type, error) {
	root, err := e.checked(known)
	if err != nil || e.copies != "" {
		return known[e.copies], err
	}
	var result conf.Type
	for t, checkers := range checkerTypes {
		if root.Type() == checkers {
			result = t
		}
	}
	call, _ := root.(*ast.BuiltinNode)
	converts := call != nil && slices.Contains([]string{"string", "int", "float", "len"}, call.Name)
	// The checker takes a function of untyped text to give text, and a quotient of decimals to be a float.
	unsure := strings.Contains(e.source, "decimal") ||
		slices.ContainsFunc(e.fields, func(field string) bool { return e.mentions(field) && checkerTypes[known[field]] == nil })
	if unsure && !converts && result != conf.BoolType && result != conf.TimeType {
		return "", nil
	}
	return result, nil
}

// resolver finds each call's function. Fields are never functions, so one named date or md5 hides none.
type resolver struct{ err error }

func (r *resolver) Visit(node *ast.Node) {
	var name string
	var arguments []ast.Node
	switch n := (*node).(type) {
	case *ast.BuiltinNode:
		name, arguments = n.Name, n.Arguments
	case *ast.CallNode:
		callee, ok := n.Callee.(*ast.IdentifierNode)
		if !ok {
			return
		}
		name, arguments = callee.Value, n.Arguments
	default:
		return
	}
	if counts, added := addedFunctions[name]; added {
		if len(arguments) < counts[0] || len(arguments) > counts[1] {
			r.err = fmt.Errorf("%s does not take %d arguments", name, len(arguments))
		}
		ast.Patch(node, call(name, arguments...))
	} else if _, known := builtin.Index[name]; known {
		ast.Patch(node, &ast.BuiltinNode{Name: name, Arguments: arguments})
	} else if !strings.HasPrefix(name, prefix) {
		r.err = fmt.Errorf("there is no such function as %q; %s", name, conf.Suggest(name, functionNames()))
	}
}
