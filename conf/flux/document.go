package flux

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// Limits on a file's shape. The parser's time grows faster than its input, so they are checked first.
const (
	maxDepth   = 64
	maxTokens  = 60_000
	maxValues  = 200_000 // with aliases expanded
	maxReports = 20
)

// reading is what a file and its includes share. It gathers mistakes, so that a reader sees them all at once.
type reading struct {
	lookup func(placeholder string) (string, error)
	values map[string]string
	// plain names the values that are not concealed. It is empty until all has been parsed.
	plain    []string
	files    int
	mistakes []mistake
}

// document is one file being read.
type document struct {
	*reading
	path   string
	number int
	// generated means that its lines are not those of the file at path.
	generated    bool
	lines        []string
	placeholders []string
	anchors      map[string]Value
}

type mistake struct {
	doc     *document
	line    int
	message string
}

func (m mistake) Error() string { return m.doc.place(m.line) + ": " + m.message }

func (d *document) place(line int) string {
	if d.generated {
		return d.path
	}
	return fmt.Sprintf("%s:%d", d.path, line)
}

func (d *document) report(line int, format string, args ...any) {
	d.mistakes = append(d.mistakes, mistake{d, line, fmt.Sprintf(format, args...)})
}

func (r *reading) err() error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int { return cmp.Or(a.doc.number-b.doc.number, a.line-b.line) })
	r.mistakes = slices.Compact(r.mistakes)
	var errs []error
	for _, m := range r.mistakes[:min(len(r.mistakes), maxReports)] {
		errs = append(errs, m)
	}
	if more := len(r.mistakes) - maxReports; more > 0 {
		errs = append(errs, fmt.Errorf("%s: and %d more", r.mistakes[maxReports].doc.path, more))
	}
	return errors.Join(errs...)
}

func (r *reading) parse(path, text string) Value {
	r.files++
	d := &document{reading: r, path: path, number: r.files, anchors: map[string]Value{}}
	return d.value(d.body(text), 1).named("the file")
}

// body returns the file's one YAML document, or nil after reporting why there is none.
func (d *document) body(text string) ast.Node {
	lines := strings.Split(text, "\n")
	d.lines = lines
	tokens := joinColons(lexer.Tokenize(d.mark(text)))
	if !d.withinLimits(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, message := 1, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, message = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		d.report(line, "not valid YAML: %s", d.asWritten(Explain(message, lines, line)))
		return nil
	}
	documents := slices.DeleteFunc(file.Docs, func(doc *ast.DocumentNode) bool {
		return doc.Body == nil || doc.Body.Type() == ast.DirectiveType
	})
	switch len(documents) {
	case 0:
		d.report(1, "the file is empty; a topology needs at least one spout")
	case 1:
		return documents[0].Body
	default:
		d.report(lineOf(documents[1].Body), "a second YAML document starts here; a file holds one topology")
	}
	return nil
}

// find looks for a line of a scalar that starts on or just below a line of the file. It returns that line, and how many characters are before it.
func (d *document) find(start, skipped int, text string) (line, before int, found bool) {
	for line = start + skipped; line <= min(start+skipped+1, len(d.lines)); line++ {
		if at := strings.Index(d.lines[line-1], text); at >= 0 {
			return line, utf8.RuneCountInString(d.lines[line-1][:at]), true
		}
	}
	return 0, 0, false
}

func (d *document) withinLimits(tokens token.Tokens) bool {
	if len(tokens) > maxTokens {
		d.report(tokens[maxTokens].Position.Line, "the file is longer than the limit of %d YAML tokens", maxTokens)
		return false
	}
	flow := 0
	var indents []int
	for i, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			flow++
		case token.SequenceEndType, token.MappingEndType:
			flow = max(flow-1, 0)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			if t.Type == token.MappingValueType && i > 0 {
				t = tokens[i-1]
			}
			if flow == 0 {
				outer, _ := slices.BinarySearch(indents, t.Position.Column)
				indents = append(indents[:outer], t.Position.Column)
			}
		}
		if flow+len(indents) > maxDepth {
			d.report(t.Position.Line, "nesting is deeper than the limit of %d levels", maxDepth)
			return false
		}
	}
	return true
}

func lineOf(node ast.Node) int {
	if m, ok := node.(*ast.MappingNode); ok && !m.IsFlowStyle && len(m.Values) > 0 {
		return lineOf(m.Values[0].Key)
	}
	return node.GetToken().Position.Line
}

// value converts a node, following aliases and substituting placeholders. A missing node is null at line.
func (d *document) value(node ast.Node, line int) Value {
	v := Value{doc: d, line: line, size: 1}
	if node == nil || node.Type() == ast.NullType {
		return v
	}
	v.line = lineOf(node)
	switch n := node.(type) {
	case *ast.AnchorNode:
		v = d.value(n.Value, v.line)
		d.anchors[n.Name.GetToken().Value] = v
	case *ast.AliasNode:
		name := n.Value.GetToken().Value
		if anchored, ok := d.anchors[name]; ok {
			return anchored
		}
		d.report(v.line, "there is no anchor &%s above; put quotes round text that starts with *", d.asWritten(name))
	case *ast.TagNode:
		v = d.value(n.Value, v.line)
		if n.Start.Value != string(token.StringTag) {
			d.report(v.line, "the YAML tag %s is not supported", d.asWritten(n.Start.Value))
		}
		v.literal = v.text
	case *ast.MappingKeyNode:
		return d.value(n.Value, v.line)
	case *ast.LiteralNode:
		d.scalar(&v, n.Value.Value, false)
	case *ast.StringNode:
		d.scalar(&v, n.Value, n.Token.Type == token.StringType)
	case *ast.SequenceNode:
		v.shape = list
		for _, item := range n.Values {
			v.add(d.value(item, v.line))
		}
	case *ast.MappingNode:
		d.mapping(&v, n.Values)
	case *ast.MappingValueNode:
		d.mapping(&v, []*ast.MappingValueNode{n})
	default:
		d.scalar(&v, node.GetToken().Value, true)
		switch node.(type) {
		case *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
			if v.literal == v.text { // a spelling that JSON lacks
				v.literal = node.(ast.ScalarNode).GetValue()
			}
		}
	}
	if v.size > maxValues {
		d.report(v.line, "aliases expand to more than the limit of %d values", maxValues)
		return Value{doc: d, line: v.line}
	}
	return v
}

func (d *document) scalar(v *Value, marked string, unquoted bool) {
	v.shape, v.text, v.written = scalar, d.substitute(marked, v.line), d.asWritten(marked)
	v.literal = v.text
	if unquoted {
		v.literal = Scalar(v.text)
	}
}

func (d *document) mapping(v *Value, pairs []*ast.MappingValueNode) {
	v.shape = mapping
	seen := map[string]int{}
	var merged []Value
	for _, pair := range pairs {
		line := lineOf(pair.Key)
		if pair.Key.IsMergeKey() {
			merged = append(merged, d.value(pair.Value, line).named("<<").oneOrMany()...)
			continue
		}
		key := d.value(pair.Key, line).named("a key")
		item := d.value(pair.Value, line)
		item.key, item.name, item.line = key.Text(), key.written, line
		if secret := secretIn(key.written); secret != "" {
			d.report(line, "%s", notSecret(secret, "a key"))
		}
		if first, ok := seen[item.key]; ok {
			d.report(line, "key %q appears twice; the first is on line %d", item.name, first)
			continue
		}
		seen[item.key] = line
		v.add(item)
	}
	for _, other := range merged {
		if v.size += other.size; v.size > maxValues {
			return
		}
		for _, item := range other.entries() {
			if _, ok := seen[item.key]; !ok {
				seen[item.key] = item.line
				v.items = append(v.items, item)
			}
		}
	}
}

// Explain adds to a YAML parser's message about a line any cause that cannot be seen in an editor.
func Explain(message string, lines []string, line int) string {
	switch {
	case line < 1 || line > len(lines):
	case strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		return "indent with spaces, not tabs"
	case strings.Contains(lines[line-1], "\u00a0"):
		return message + "; the line has a no-break space (U+00A0), which YAML does not count as a space"
	}
	return message
}
