package daemon

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
)

// ReadFile applies a YAML file whose keys are the settings' names. Those that are overruled are only checked.
func (c *Config) ReadFile(path string, overruled func(name string) bool) error {
	text, err := flux.ReadText(path)
	if err != nil {
		return fmt.Errorf("read the config file: %w", err)
	}
	file, err := parser.ParseBytes([]byte(text), 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line := syntax.GetToken().Position.Line
		return fmt.Errorf("%s:%d: not valid YAML: %s", path, line, flux.Explain(syntax.GetMessage(), strings.Split(text, "\n"), line))
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var errs []error
	for _, document := range file.Docs {
		if document.Body == nil {
			continue
		}
		mapping, ok := document.Body.(*ast.MappingNode)
		if !ok {
			return fmt.Errorf("%s:%d: the file must hold lines of `key: value`", path, document.Body.GetToken().Position.Line)
		}
		for _, entry := range mapping.Values {
			key, target := entry.Key.GetToken(), c
			if overruled(key.Value) {
				target = new(DefaultConfig())
			}
			if err := target.apply(key.Value, entry.Value); err != nil {
				errs = append(errs, fmt.Errorf("%s:%d: %w", path, key.Position.Line, err))
			}
		}
	}
	return errors.Join(errs...)
}

func (c *Config) apply(key string, node ast.Node) error {
	var names []string
	for _, setting := range Settings() {
		names = append(names, setting.Name)
	}
	i := slices.Index(names, key)
	if i < 0 {
		return fmt.Errorf("unknown key %q; %s", key, conf.Suggest(key, names))
	}
	setting := Settings()[i]
	values, ok := valuesOf(node)
	if _, scalar := node.(ast.ScalarNode); !ok || !scalar && !setting.Many {
		return fmt.Errorf("%s: it needs a plain value", key)
	}
	for _, value := range values {
		if err := setting.Set(c, value); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// valuesOf spells a value, a list or a map as the command line would.
func valuesOf(node ast.Node) (values []string, ok bool) {
	switch n := node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
		return []string{n.GetToken().Value}, true
	case *ast.SequenceNode:
		for _, item := range n.Values {
			more, ok := valuesOf(item)
			if !ok {
				return nil, false
			}
			values = append(values, more...)
		}
		return values, true
	case *ast.MappingNode:
		for _, entry := range n.Values {
			value, ok := valuesOf(entry.Value)
			if !ok {
				return nil, false
			}
			values = append(values, entry.Key.GetToken().Value+"="+strings.Join(value, ","))
		}
		return values, true
	}
	return nil, false
}
