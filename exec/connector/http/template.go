package http

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/gale/gale/exec/connector/internal/sink"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// template is a URL with fields in it. It has one more text than fields, and they alternate.
type template struct{ texts, fields []string }

var (
	placeholder = regexp.MustCompile(`\{([^{}]+)\}`)
	pastServer  = regexp.MustCompile(`^[^/?#]*//[^/?#]*[/?]`)
)

func parseTemplate(text string) template {
	t := template{texts: placeholder.Split(text, -1)}
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		t.fields = append(t.fields, match[1])
	}
	return t
}

// fixesServer reports whether no tuple can choose where its request goes.
func (t template) fixesServer() bool { return len(t.fields) == 0 || pastServer.MatchString(t.texts[0]) }

// fill escapes each value, so that it stays one segment of the path or one value of the query.
func (t template) fill(in topology.Tuple) (string, error) {
	if err := sink.Require(in, t.fields...); err != nil {
		return "", err
	}
	filled := t.texts[0]
	for i, name := range t.fields {
		value := in.Field(name)
		text := string(sink.Key(value))
		if value.Kind() == tuple.Nil {
			return "", fmt.Errorf("the url needs the field %q, which is null", name)
		} else if !strings.Contains(filled, "?") && (text == "" || text == "." || text == "..") { // no escape keeps a server from resolving those
			return "", fmt.Errorf("the field %q is %q, which would lead to another path", name, text)
		}
		filled += strings.ReplaceAll(url.QueryEscape(text), "+", "%20") + t.texts[i+1]
	}
	return filled, nil
}
