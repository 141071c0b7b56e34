package flux

import (
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
)

// Shell is a multilang component: one with a command, or of one of Flux's two shell classes.
type Shell struct {
	Args    []string
	Env     map[string]string
	Streams []conf.Stream
	// Dir and Requirements are paths from the file's folder.
	Dir, Requirements Value
	// InWorkerDir means that the child keeps the worker's folder.
	InWorkerDir bool
	// Stateful means that a bolt has managed state. State then has its settings, if any.
	Stateful bool
	State    Value
	// Stateless means that the child keeps nothing in its own memory that a new one would miss.
	Stateless bool
	// Revisions means that the child takes them.
	Revisions bool
	// Completes means that a bolt gathers the tuples of requests.
	Completes bool
}

var shellKeys = []string{"outputs", "env", "dir", "requirements", "state", "stateless", "completes", "revisions"}

var shellClasses = map[string]conf.Kind{
	"flux.wrappers.spouts.FluxShellSpout": conf.Spout,
	"flux.wrappers.bolts.FluxShellBolt":   conf.Bolt,
}

func (c *Component) readShell() {
	v := c.At
	command, kind := v.Get("command"), shellClasses[StormClass(c.Class)]
	if !command.IsSet() && kind == "" {
		for _, key := range v.among(shellKeys...) {
			key.Errorf("%s %q has no command, so it takes no %s", c.Kind, c.ID, key.key)
		}
		if c.Type.IsSet() {
			c.RefuseJavaKeys()
		}
		return
	}
	c.Shell = &Shell{Env: map[string]string{}, Dir: v.Get("dir"), Requirements: v.Get("requirements"), Stateless: v.Get("stateless").Bool()}
	if c.With.IsSet() {
		c.With.Errorf("%s %q has a command, so it takes its settings from config, and not from `with`", c.Kind, c.ID)
	}
	switch kind {
	case "":
		c.RefuseJavaKeys()
		c.Shell.setCommand(command)
	case c.Kind:
		c.construct()
	default:
		c.Class.Errorf("%s is a %s, but %q is listed under %ss", c.Class.text, kind, c.ID, c.Kind)
	}
	c.Shell.setEnv(v.Get("env"))
	c.readState(v.Get("state"))
	if c.Shell.Completes = v.Get("completes").Bool(); c.Shell.Completes && (c.Kind == conf.Spout || c.Shell.Stateful) {
		v.Get("completes").Errorf("only a bolt without managed state can have `completes`")
	}
	if c.Shell.Revisions = v.Get("revisions").Bool(); c.Shell.Revisions && c.Kind == conf.Spout {
		v.Get("revisions").Errorf("only a bolt takes revisions")
	}
	if outputs := v.Get("outputs"); outputs.shape == mapping {
		for _, stream := range outputs.items {
			c.declare(stream.key, stream)
		}
	} else if outputs.IsSet() {
		c.declare(conf.DefaultStream, outputs)
	}
}

func (c *Component) readState(v Value) {
	switch {
	case v.IsSet() && c.Kind == conf.Spout:
		v.Errorf("only a bolt can have managed state, and %q is a spout", c.ID)
	case v.shape == mapping:
		c.Shell.State, c.Shell.Stateful = v, v.Only("state", "by", "expiry", "time", "lag")
	default:
		c.Shell.Stateful = v.Bool()
	}
}

func (s *Shell) setCommand(v Value) {
	if v.shape == scalar && strings.ContainsAny(v.written, " \t") {
		v.Errorf("no shell reads a command, so write it as a list: [%s]", strings.Join(strings.Fields(v.written), ", "))
	}
	for _, arg := range v.oneOrMany() {
		s.Args = append(s.Args, arg.Text())
	}
	if len(s.Args) == 0 || s.Args[0] == "" {
		v.Errorf("the command is empty")
	}
}

func (s *Shell) setEnv(v Value) {
	for _, variable := range v.entries() {
		if variable.key == "" || strings.Contains(variable.key, "=") {
			variable.Errorf("%q cannot be the name of an environment variable", variable.key)
		}
		s.Env[variable.key] = variable.Text()
	}
}

// declare adds a stream, or replaces the one of that name.
func (c *Component) declare(name string, fields Value) {
	if (&conf.Component{Kind: c.Kind}).Implicit(name) {
		fields.Errorf("gale gives every %s a stream %q, so %q needs another name for its own", c.Kind, name, c.ID)
	}
	others := slices.DeleteFunc(c.Shell.Streams, func(s conf.Stream) bool { return s.Name == name })
	c.Shell.Streams = append(others, conf.Stream{Name: name, Fields: fields.Texts()})
}

// construct does what Flux does to a shell class: its constructor, then its properties, then its methods.
func (c *Component) construct() {
	for _, key := range c.At.among("factory", "factoryArgs") {
		key.Errorf("a shell class has no factory; give it constructorArgs")
	}
	args := c.At.Get("constructorArgs").List("an argument")
	if len(args) < 1 || len(args) > 2 {
		c.At.Get("constructorArgs").Errorf("the constructorArgs of %q must be a command and, if it emits, a list of fields", c.ID)
		return
	}
	if c.Shell.setCommand(args[0]); len(args) == 2 {
		c.declare(conf.DefaultStream, args[1])
	}
	for _, p := range c.At.Get("properties").List("a property") {
		if name := p.Get("name"); p.Only("key", "name", "value") {
			c.call(name, "set"+strings.ToUpper(name.Text()[:min(1, len(name.text))])+name.text[min(1, len(name.text)):], []Value{p.Get("value")})
		}
	}
	for _, m := range c.At.Get("configMethods").List("a config method") {
		if name := m.Get("name"); m.Only("key", "name", "args") {
			c.call(name, name.Text(), m.Get("args").List("an argument"))
		}
	}
}

var shellMethods = map[string]struct {
	args  []string
	apply func(c *Component, args []Value)
}{
	"setDefaultStream":   {[]string{"FIELDS"}, func(c *Component, args []Value) { c.declare(conf.DefaultStream, args[0]) }},
	"setNamedStream":     {[]string{"NAME", "FIELDS"}, func(c *Component, args []Value) { c.declare(args[0].Text(), args[1]) }},
	"addComponentConfig": {[]string{"KEY", "VALUE"}, func(c *Component, args []Value) { c.Config[args[0].Text()] = args[1].plain() }},
	"setEnv":             {[]string{"VARIABLES"}, func(c *Component, args []Value) { c.Shell.setEnv(args[0]) }},
	"changeChildCWD":     {[]string{"BOOLEAN"}, func(c *Component, args []Value) { c.Shell.InWorkerDir = !args[0].Bool() }},
}

func (c *Component) call(at Value, name string, args []Value) {
	switch method, known := shellMethods[name]; {
	case !known:
		at.Errorf("a shell class has no method %q; %s", name, conf.Suggest(name, slices.Sorted(maps.Keys(shellMethods))))
	case len(args) != len(method.args):
		at.Errorf("the args of %s must be [%s]", name, strings.Join(method.args, ", "))
	default:
		method.apply(c, args)
	}
}
