package conf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Limits on a topology's size.
const (
	MaxComponents = 1000
	MaxTasks      = 65535
	MaxWorkers    = 4096
	MaxFields     = 1024
)

// Problem is one mistake in a description. Its fields say where, so that a file can name the line.
type Problem struct {
	Component string
	// Input is the subscription at fault, if it is one.
	Input *Input
	// Key is the config key at fault, if it is one.
	Key     string
	Message string
}

func (p *Problem) Error() string { return p.Message }

// Problems returns the problems that err holds.
func Problems(err error) []*Problem {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []*Problem
		for _, e := range joined.Unwrap() {
			all = append(all, Problems(e)...)
		}
		return all
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return []*Problem{p}
	}
	return nil
}

var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN_-]{0,63}$`)

// ValidateName checks a topology's name, which also appears in paths and URLs.
func ValidateName(name string) error {
	if !namePattern.MatchString(name) {
		return &Problem{Message: fmt.Sprintf(
			"topology name %q must be 1 to 64 letters, digits, - or _, and start with a letter or digit", name)}
	}
	return nil
}

// Validate returns every mistake in the description, each a *Problem.
func (t *Topology) Validate() error {
	if len(t.Components) > MaxComponents {
		return &Problem{Message: fmt.Sprintf("%d components are more than the limit of %d", len(t.Components), MaxComponents)}
	}
	_, err := t.Config.Settings()
	errs := []error{ValidateName(t.Name), err}
	if mistake := t.unknownHook(t.Config); mistake != "" {
		errs = append(errs, &Problem{Key: KeyTaskHooks, Message: mistake})
	}
	if !slices.ContainsFunc(t.Components, func(c Component) bool { return c.Kind == Spout }) {
		errs = append(errs, &Problem{Message: "the topology has no spout, so nothing would flow"})
	}
	tasks := 0
	for i := range t.Components {
		c := &t.Components[i]
		v := componentCheck{topology: t, component: c}
		v.identity()
		v.size()
		v.streams()
		v.inputs()
		v.subscriptions()
		v.knobs()
		errs = append(errs, v.errs...)
		tasks += min(t.TaskCount(c), MaxTasks+1)
	}
	if tasks > MaxTasks {
		errs = append(errs, &Problem{Message: fmt.Sprintf("the topology has more than the limit of %d tasks", MaxTasks)})
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for i := range t.Components {
		v := componentCheck{topology: t, component: &t.Components[i]}
		v.state()
		v.requests()
		errs = append(errs, v.errs...)
	}
	errs = append(errs, t.revisionProblems()...)
	return errors.Join(append(errs, t.guaranteeProblem(), t.crowding())...)
}

func (t *Topology) unknownHook(config Config) (mistake string) {
	known := append([]string{LogHook}, t.TaskHooks...)
	for _, name := range config.List(KeyTaskHooks) {
		if !slices.Contains(known, name) {
			return fmt.Sprintf("%s names %q, but there is no such hook (there are: %s)", KeyTaskHooks, name, strings.Join(known, ", "))
		}
	}
	return ""
}

type componentCheck struct {
	topology  *Topology
	component *Component
	errs      []error
}

func (v *componentCheck) report(p Problem, format string, args ...any) {
	p.Component = v.component.ID
	p.Message = fmt.Sprintf("%s %q: %s", v.component.Kind, v.component.ID, fmt.Sprintf(format, args...))
	v.errs = append(v.errs, &p)
}

func (v *componentCheck) identity() {
	c := v.component
	switch {
	case c.Kind != Spout && c.Kind != Bolt:
		v.report(Problem{}, "it must be a spout or a bolt")
	case strings.TrimSpace(c.ID) == "":
		v.report(Problem{}, "it needs an id")
	case IsSystem(c.ID):
		v.report(Problem{}, "ids that start with __ belong to gale")
	case v.topology.Component(c.ID) != c:
		v.report(Problem{}, "another component has this id")
	}
	_, err := c.Config.Settings()
	for _, p := range Problems(err) {
		v.report(Problem{Key: p.Key}, "%s", p.Message)
	}
	if mistake := v.topology.unknownHook(c.Config); mistake != "" {
		v.report(Problem{Key: KeyTaskHooks}, "%s", mistake)
	}
}

func (v *componentCheck) size() {
	c := v.component
	switch {
	case c.Parallelism < 1:
		v.report(Problem{}, "parallelism is %d, but must be at least 1", c.Parallelism)
	case c.Auto && c.On.EveryNode:
		v.report(Problem{}, "it has one task on every node, so its parallelism cannot be automatic")
	case c.Tasks != 0 && c.Tasks < c.Parallelism:
		v.report(Problem{}, "%d tasks are too few for a parallelism of %d", c.Tasks, c.Parallelism)
	}
}

func (v *componentCheck) streams() {
	c := v.component
	for i := range c.Streams {
		s := &c.Streams[i]
		switch {
		case s.Name == "" || IsSystem(s.Name):
			v.report(Problem{}, "stream name %q must not be empty or start with __", s.Name)
		case c.Stream(s.Name) != s:
			v.report(Problem{}, "it declares stream %q twice", s.Name)
		case len(s.Fields) > MaxFields:
			v.report(Problem{}, "stream %q has %d fields, more than the limit of %d", s.Name, len(s.Fields), MaxFields)
			continue
		}
		for j, field := range s.Fields {
			if field == "" {
				v.report(Problem{}, "stream %q has a field with no name", s.Name)
			} else if slices.Index(s.Fields, field) != j {
				v.report(Problem{}, "stream %q has two fields named %q", s.Name, field)
			}
		}
	}
}

func (v *componentCheck) inputs() {
	c := v.component
	switch {
	case c.Kind == Spout && len(c.Inputs) > 0:
		v.report(Problem{Input: &c.Inputs[0]}, "a spout takes no input")
		return
	case c.Kind == Bolt && len(c.Inputs)+len(c.Subscriptions) == 0:
		v.report(Problem{}, "it has no input, so it would never run")
	}
	for i := range c.Inputs {
		in := &c.Inputs[i]
		if slices.IndexFunc(c.Inputs, func(o Input) bool { return o.From == in.From && o.Stream == in.Stream }) != i {
			v.report(Problem{Input: in}, "it subscribes to %s twice", in.Source())
		} else if mistake := v.grouping(in, c.Key); mistake != "" {
			v.report(Problem{Input: in}, "%s", mistake)
		} else if v.splitsKey(in) {
			v.report(Problem{Input: in}, "a %s grouping could split its key (%s) over several tasks; group by those fields",
				in.Grouping, strings.Join(c.Key, ", "))
		}
	}
}

func (v *componentCheck) grouping(in *Input, key []string) (mistake string) {
	from := v.topology.Component(in.From)
	if from == nil {
		return fmt.Sprintf("there is no component %q (there are: %s)", in.From,
			listOf(v.topology.Components, func(c Component) string { return c.ID }))
	}
	stream := from.Stream(in.Stream)
	if stream == nil {
		return fmt.Sprintf("%q has no stream %q (it has: %s)", in.From, in.Stream,
			listOf(from.Streams, func(s Stream) string { return s.Name }))
	}
	keyed := in.Grouping == Fields || in.Grouping == PartialKey
	switch {
	case !slices.Contains(Groupings(), in.Grouping):
		return fmt.Sprintf("there is no grouping %q (there are: %s)", in.Grouping,
			listOf(Groupings(), func(g Grouping) string { return string(g) }))
	case keyed && len(in.Fields) == 0:
		return fmt.Sprintf("a %s grouping needs at least one field", in.Grouping)
	case !keyed && len(in.Fields) > 0:
		return fmt.Sprintf("a %s grouping takes no fields", in.Grouping)
	case in.Grouping == Direct && !stream.Direct && !in.Chosen:
		return fmt.Sprintf("%s is not declared direct, so it cannot have a direct grouping", in.Source())
	case in.Grouping != Direct && stream.Direct:
		return fmt.Sprintf("%s is declared direct, so it needs a direct grouping, not %s", in.Source(), in.Grouping)
	}
	for _, field := range slices.Concat(in.Fields, key) {
		if !slices.Contains(stream.Fields, field) {
			return NoSuchField(in.Source(), field, stream.Fields)
		}
	}
	return ""
}

// splitsKey reports whether equal keys could reach different tasks, through this input or beside the first.
func (v *componentCheck) splitsKey(in *Input) bool {
	c := v.component
	if len(c.Key) == 0 || v.topology.TaskCount(c) == 1 && !c.On.EveryNode {
		return false
	}
	if first := c.Inputs[0]; in.Grouping != first.Grouping || !slices.Equal(in.Fields, first.Fields) {
		return true
	}
	outsideKey := func(field string) bool { return !slices.Contains(c.Key, field) }
	return in.Grouping != Global && (in.Grouping != Fields || slices.ContainsFunc(in.Fields, outsideKey))
}

// Source names the stream that the input reads, for messages.
func (in *Input) Source() string {
	if in.Stream == DefaultStream {
		return fmt.Sprintf("%q", in.From)
	}
	return fmt.Sprintf("stream %q of %q", in.Stream, in.From)
}

// NoSuchField words the mistake of naming a field that source does not have.
func NoSuchField(source, field string, fields []string) string {
	return fmt.Sprintf("%s has no field %q (it has: %s)", source, field, listOf(fields, func(f string) string { return f }))
}

func listOf[T any](items []T, name func(T) string) string {
	if len(items) == 0 {
		return "none"
	}
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return strings.Join(names, ", ")
}
