package builtin

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/components.md")

const referencePage = "../../docs/components.md"

func (t componentType) reference() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s Emits %s.\n", t.summary, cmp.Or(t.emits, "nothing"))
	if len(t.options) > 0 {
		text.WriteString("\n| option | value | meaning | if left out |\n|---|---|---|---|\n")
	}
	for _, o := range t.options {
		value := map[optionKind]string{texts: "list", fieldNames: "list", named: "mapping", namedMappings: "mapping", number: "number", boolean: "`true`, `false`"}[o.kind]
		if o.choices != nil {
			value = "`" + strings.Join(o.choices, "`, `") + "`"
		}
		fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", o.name, cmp.Or(value, "text"), o.doc, cmp.Or(o.unset, "an error"))
	}
	return text.String()
}

func TestTheReferencePageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	current := string(page)
	for _, typ := range types {
		start, end := fmt.Sprintf("<!-- generated: %s %s -->\n", typ.name, typ.kind), "<!-- end -->"
		part := regexp.MustCompile("(?s)" + start + ".*?" + end)
		if !part.MatchString(current) {
			t.Errorf("the page has no %s%s", start, end)
		}
		current = part.ReplaceAllLiteralString(current, start+typ.reference()+end)
	}
	if *update {
		if err := os.WriteFile(referencePage, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if current != string(page) {
		t.Error("docs/components.md is out of date; run: go test ./exec/builtin -update")
	}
}
