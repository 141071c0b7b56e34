package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/connector/schema"
	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
)

// option is one key of `with`.
type option struct {
	name    string
	kind    optionKind
	choices []string // of text
	doc     string
	// unset says what holds when the option is left out. Without it, the option is required.
	unset string
}

type optionKind int

const (
	text optionKind = iota
	texts
	boolean
	// number is a whole one, from 1.
	number
	// fieldName is text that must name a field of every input.
	fieldName
	// fieldNames is a list of such.
	fieldNames
	// named is a mapping.
	named
	// namedMappings is one whose values may be mappings too, which its type reads.
	namedMappings
	// anything is for a registered type to read.
	anything
)

// declaration is a component whose options have been checked against its type.
type declaration struct {
	*flux.Component
	of       *componentType
	topology *topology.Topology
	// folder holds the topology file.
	folder string
	// inputFields has the fields of each input, but for those that close a cycle. None is empty.
	inputFields [][]string
	// sources has the inputs themselves, but for those too. Functions are those that the program has registered.
	sources   []topology.Streamer
	functions map[string]query.Function
	// parsers read a file spout's lines. Those of CSV are then headed.
	parsers []*declaration
	headed  bool
	// reader has the schema of a parser that needs one.
	reader *schema.Reader
	// rollsTo is a path such as a file bolt's files have, if they roll.
	rollsTo string
}

func (d *declaration) text(name string) string { return d.With.Get(name).Text() }

func (d *declaration) choice(name string) string {
	i := slices.IndexFunc(d.of.options, func(o option) bool { return o.name == name })
	return d.With.Get(name).Choice(d.of.options[i].choices...)
}

func (d *declaration) mapping(name string) map[string]string {
	entries := map[string]string{}
	for key, value := range d.With.Get(name).Entries() {
		entries[key] = value.Text()
	}
	return entries
}

// allInputFields returns each field that any input has.
func (d *declaration) allInputFields() (all []string) {
	for _, field := range slices.Concat(d.inputFields...) {
		if !slices.Contains(all, field) {
			all = append(all, field)
		}
	}
	return all
}

// blame points an error, if there is one, at an option's line.
func blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return &conf.Problem{Key: key, Message: err.Error()}
}

func spoutUnless[O any](err error, d *declaration, c *topology.Component[topology.None, O]) (added, error) {
	if err != nil {
		return added{}, err
	}
	return configure(d, c), nil
}

func boltUnless[I, O any](err error, d *declaration, c *topology.Component[I, O]) (added, error) {
	if err != nil {
		return added{}, err
	}
	return configureBolt(d, c), nil
}

// checkOptions reports the options that are unknown, missing or of the wrong type.
func (d *declaration) checkOptions() {
	var names []string
	for _, o := range d.of.options {
		names = append(names, o.name)
	}
	if !d.With.Only(d.of.name+" option", names...) {
		return // a misspelled option would be reported again as missing
	}
	for _, o := range d.of.options {
		switch value := d.With.Get(o.name); {
		case value.IsEmpty() && o.unset == "":
			value.Errorf("%s %q needs the option %s under `with`", d.Kind, d.ID, o.name)
		case o.kind == anything:
		case o.choices != nil:
			value.Choice(o.choices...)
		case o.kind == texts || o.kind == fieldNames:
			value.Texts()
		case o.kind == named:
			for _, item := range value.Entries() {
				item.Text()
			}
		case o.kind == namedMappings:
			for range value.Entries() { // which reports what is no mapping
			}
		case o.kind == number:
			value.Count()
		case o.kind == boolean:
			value.Bool()
		default:
			value.Text()
		}
	}
}
