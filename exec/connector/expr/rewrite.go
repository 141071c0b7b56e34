package expr

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/gale/gale/exec/tuple"
)

// prefix starts the names of gale's functions and variables within a program. No source can spell it.
const prefix = "gale "

func call(name string, arguments ...ast.Node) ast.Node {
	if function, ok := direct[name]; ok {
		return &ast.CallNode{Callee: &ast.ConstantNode{Value: function}, Arguments: arguments}
	}
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: prefix + name}, Arguments: arguments}
}

// rewriter puts gale's functions in place of the operators and built-ins that know neither decimals nor untyped text.
// Whatever builds text or lists stays Expr's own, which counts it against the memory budget.
type rewriter struct {
	// literals has the nodes that are made of numbers alone.
	literals  map[ast.Node]literal
	variables int
}

// keepsUntyped lists the built-ins whose result is untyped if their first argument is.
var keepsUntyped = []string{"trim", "trimPrefix", "trimSuffix", "upper", "lower", "replace", "split", "splitAfter"}

func (r *rewriter) Visit(node *ast.Node) {
	value, isLiteral := r.literalOf(*node)
	switch n := (*node).(type) {
	case *ast.UnaryNode:
		switch n.Operator {
		case "-":
			ast.Patch(node, call("negate", n.Node))
		case "+":
			n.Node = call("number", n.Node)
		default:
			n.Node = call("truth", n.Node)
		}
	case *ast.BinaryNode:
		ast.Patch(node, r.binary(n))
	case *ast.ConditionalNode:
		n.Cond = call("truth", n.Cond)
	case *ast.MemberNode:
		n.Property = asText(n.Property)
		if n.Method && !inChain(n.Node) {
			n.Node = call("receiver", n.Node)
		} else if _, isIndex := n.Property.(*ast.IntegerNode); isIndex && !inChain(n.Node) {
			n.Node = asText(n.Node)
		}
	case *ast.PairNode:
		n.Key = asText(n.Key)
	case *ast.SliceNode:
		ast.Patch(node, r.let(n.Node, func(whole func() ast.Node) ast.Node {
			return call("like", whole(), &ast.SliceNode{Node: asText(whole()), From: n.From, To: n.To})
		}))
	case *ast.CallNode:
		if _, isMethod := n.Callee.(*ast.MemberNode); isMethod {
			allAsText(n.Arguments)
		}
	case *ast.BuiltinNode:
		ast.Patch(node, r.builtin(n))
	}
	if isLiteral {
		r.literals[*node] = value
	}
}

// inChain reports whether a node has a ?. that may skip what follows it, so that no call can be put round it.
func inChain(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.MemberNode:
		return n.Optional || inChain(n.Node)
	case *ast.CallNode:
		return inChain(n.Callee)
	}
	return false
}

func asText(node ast.Node) ast.Node {
	switch node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.PredicateNode:
		return node
	}
	return call("text", node)
}

func allAsText(nodes []ast.Node) {
	for i := range nodes {
		nodes[i] = asText(nodes[i])
	}
}

// let evaluates a node once, for a body that may use it several times.
func (r *rewriter) let(value ast.Node, body func(use func() ast.Node) ast.Node) ast.Node {
	r.variables++
	name := fmt.Sprint(prefix, r.variables)
	return &ast.VariableDeclaratorNode{Name: name, Value: value, Expr: body(func() ast.Node { return &ast.IdentifierNode{Value: name} })}
}

func (r *rewriter) binary(n *ast.BinaryNode) ast.Node {
	switch n.Operator {
	case "??":
	case "and", "&&", "or", "||":
		n.Left, n.Right = call("truth", n.Left), call("truth", n.Right)
	case "contains", "startsWith", "endsWith", "matches":
		n.Left, n.Right = asText(n.Left), asText(n.Right)
	case "..", "**", "^":
		n.Left, n.Right = call("number", n.Left), call("number", n.Right)
	case "+":
		return r.let(r.operand(n.Left), func(a func() ast.Node) ast.Node {
			return r.let(r.operand(n.Right), func(b func() ast.Node) ast.Node {
				return &ast.ConditionalNode{Cond: call("joins", a(), b()), Ternary: true,
					Exp1: &ast.BinaryNode{Operator: "+", Left: asText(a()), Right: asText(b())}, Exp2: call("+", a(), b())}
			})
		})
	case "-", "*", "/", "%":
		return call(n.Operator, r.operand(n.Left), r.operand(n.Right))
	default:
		return call(n.Operator, n.Left, n.Right)
	}
	return n
}

func (r *rewriter) builtin(n *ast.BuiltinNode) ast.Node {
	arguments := n.Arguments
	switch {
	case n.Name == "sum" && len(arguments) == 2:
		return call("sum", &ast.BuiltinNode{Name: "map", Arguments: arguments})
	case n.Name == "sortBy":
		key := arguments[1].(*ast.PredicateNode)
		key.Node = &ast.ArrayNode{Nodes: []ast.Node{key.Node, &ast.PointerNode{}}}
		return call("sortBy", append([]ast.Node{&ast.BuiltinNode{Name: "map", Arguments: arguments[:2]}}, arguments[2:]...)...)
	case n.Name == "groupBy":
		key := arguments[1].(*ast.PredicateNode)
		key.Node = asText(key.Node)
	case n.Name == "join" || n.Name == "fromPairs":
		arguments[0] = call("texts", arguments[0])
	case functions[n.Name] != nil:
		return call(n.Name, arguments...)
	case slices.Contains(keepsUntyped, n.Name):
		return r.let(arguments[0], func(original func() ast.Node) ast.Node {
			arguments[0] = original()
			allAsText(arguments)
			return call("like", original(), n)
		})
	case n.Name == "reduce": // whose first value may well be untyped
		return n
	}
	allAsText(arguments)
	return n
}

// literal is a number with a fraction that is written in the expression. It is a float beside a float or an integer, and else exact.
type literal struct {
	float float64
	exact tuple.Decimal
}

func (r *rewriter) operand(node ast.Node) ast.Node {
	if value, ok := r.literals[node]; ok && value.exact.Places() > 0 {
		return &ast.ConstantNode{Value: value}
	}
	return node
}

func (r *rewriter) literalOf(node ast.Node) (value literal, ok bool) {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return literal{float64(n.Value), tuple.NewDecimal(int64(n.Value), 0)}, true
	case *ast.FloatNode:
		exact, ok := tuple.DecimalOfFloat(n.Value)
		return literal{n.Value, exact.Round(max(exact.Places(), 1))}, ok
	case *ast.UnaryNode:
		value, ok = r.literals[n.Node]
		return literal{-value.float, value.exact.Neg()}, ok && n.Operator == "-"
	case *ast.BinaryNode:
		a, isLeft := r.literals[n.Left]
		b, isRight := r.literals[n.Right]
		if o, ok := arithmetic[n.Operator]; ok && isLeft && isRight && n.Operator != "%" {
			exact, err := o.exact(a.exact, b.exact)
			return literal{o.plain(a.float, b.float).(float64), exact}, err == nil
		}
	}
	return value, false
}
