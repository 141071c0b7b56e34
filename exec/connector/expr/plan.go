package expr

import (
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/gale/gale/exec/internal/scalar"
)

var (
	unaryOps  = map[string]scalar.Op{"not": scalar.Not, "!": scalar.Not, "-": scalar.Negate}
	binaryOps = map[string]scalar.Op{
		"==": scalar.Same, "<": scalar.Less, "<=": scalar.LessOrEqual, ">": scalar.More, ">=": scalar.MoreOrEqual,
		"and": scalar.And, "&&": scalar.And, "or": scalar.Or, "||": scalar.Or, "??": scalar.Coalesce,
		"contains": scalar.Contains, "startsWith": scalar.HasPrefix, "endsWith": scalar.HasSuffix,
	}
	arithmeticOps = map[string]scalar.Op{"+": scalar.Add, "-": scalar.Subtract, "*": scalar.Multiply, "/": scalar.Divide, "%": scalar.Remainder}
	functionOps   = map[string]scalar.Op{
		"int": scalar.ToInt, "float": scalar.ToFloat, "len": scalar.Length, "lower": scalar.Lower, "upper": scalar.Upper, "trim": scalar.Trim,
	}
)

// longestList is the most items that `in` is compiled for, since each takes a loop.
const longestList = 64

// planner turns an expression as it is written into the typed form, with scalar.Opaque for what that lacks.
type planner struct {
	fields []string
	// rewriter finds the same literals as it does for the interpreter.
	rewriter rewriter
}

func plan(source string, fields []string) scalar.Expr {
	tree, err := parser.Parse(source)
	if err != nil {
		return scalar.Expr{}
	}
	p := &planner{fields: fields, rewriter: rewriter{literals: map[ast.Node]literal{}}}
	ast.Walk(&tree.Node, p)
	return p.plan(tree.Node)
}

func (p *planner) Visit(node *ast.Node) {
	if value, isLiteral := p.rewriter.literalOf(*node); isLiteral {
		p.rewriter.literals[*node] = value
	}
}

func constant(value any) scalar.Expr { return scalar.Expr{Op: scalar.Constant, Value: packed(value)} }

func (p *planner) plan(node ast.Node) scalar.Expr {
	if name := fieldOf(node, p.fields); name != "" {
		return scalar.Expr{Op: scalar.Field, Name: name}
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return constant(nil)
	case *ast.BoolNode:
		return constant(n.Value)
	case *ast.IntegerNode:
		return constant(n.Value)
	case *ast.FloatNode:
		return constant(n.Value)
	case *ast.StringNode:
		return constant(n.Value)
	case *ast.UnaryNode:
		return p.apply(unaryOps[n.Operator], n.Node)
	case *ast.BinaryNode:
		return p.binary(n)
	case *ast.ConditionalNode:
		return p.apply(scalar.If, n.Cond, n.Exp1, n.Exp2)
	case *ast.BuiltinNode:
		if len(n.Arguments) == 1 {
			return p.apply(functionOps[n.Name], n.Arguments[0])
		}
	}
	return scalar.Expr{}
}

func (p *planner) apply(op scalar.Op, nodes ...ast.Node) scalar.Expr {
	e := scalar.Expr{Op: op}
	for i := 0; i < len(nodes) && op != scalar.Opaque; i++ {
		e.Args = append(e.Args, p.plan(nodes[i]))
	}
	return e
}

func (p *planner) binary(n *ast.BinaryNode) scalar.Expr {
	list, isList := n.Right.(*ast.ArrayNode)
	_, isText := n.Right.(*ast.StringNode)
	switch op := arithmeticOps[n.Operator]; {
	case op != scalar.Opaque:
		return scalar.Apply(op, p.operand(n.Left), p.operand(n.Right))
	case n.Operator == "!=":
		return scalar.Apply(scalar.Not, p.apply(scalar.Same, n.Left, n.Right))
	case n.Operator == "contains" && isCall(n.Left, "string"): // Contains decides only for text, which string leaves as it is
		return p.apply(scalar.Contains, n.Left.(*ast.BuiltinNode).Arguments[0], n.Right)
	case n.Operator == "matches" && isText:
		return p.apply(scalar.Matches, n.Left, n.Right)
	case n.Operator == "in" && isList && len(list.Nodes) > 0 && len(list.Nodes) <= longestList:
		return p.among(p.plan(n.Left), list.Nodes)
	}
	return p.apply(binaryOps[n.Operator], n.Left, n.Right)
}

func isCall(node ast.Node, name string) bool {
	call, ok := node.(*ast.BuiltinNode)
	return ok && call.Name == name && len(call.Arguments) == 1
}

func (p *planner) operand(node ast.Node) scalar.Expr {
	if folded, ok := p.rewriter.operand(node).(*ast.ConstantNode); ok {
		return constant(folded.Value.(literal).float)
	}
	return p.plan(node)
}

// among takes only constants, since the interpreter evaluates every item, and so fails even on one after the match.
func (p *planner) among(needle scalar.Expr, items []ast.Node) scalar.Expr {
	found := constant(false)
	for _, node := range items {
		item := p.plan(node)
		if item.Op != scalar.Constant {
			return scalar.Expr{}
		}
		found = scalar.Apply(scalar.Or, found, scalar.Apply(scalar.Same, needle, item))
	}
	return found
}
