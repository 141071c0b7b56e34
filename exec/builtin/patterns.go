package builtin

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/window"
)

var patternTypes = []componentType{
	{
		kind: conf.Bolt, name: "dedupe",
		summary: "Passes on a key's first tuple, and its next once `within` has passed since that one. So it drops repeats, and throttles alerts.",
		options: []option{
			{name: "by", kind: texts, doc: byOption.doc, unset: byOption.unset},
			{name: "within", doc: "how long a key's repeats are dropped; required with a time from a field", unset: "for ever"},
			{name: "time", doc: timeOption.doc, unset: "`arrival`"}, lagOption, idleOption,
		},
		emits: "the input's fields; and late inputs on the stream `late`",
		add:   addDedupe,
	},
	{
		kind: conf.Bolt, name: "sequence",
		summary: "Finds a [pattern](windows.md#sequences) in each key's tuples, such as failures followed by a success.",
		options: []option{
			{name: "steps", kind: anything, doc: "a list, each with `where`, and optionally `name`, and `times` or `absent: true`"},
			{name: "within", doc: "the longest from a match's first tuple to its last"},
			timeOption, lagOption, idleOption, byOption,
			{name: "fields", kind: named, doc: "name → `STEP.FIELD`, `count(STEP)`, or any aggregate of `window` of `STEP.FIELD`", unset: "none"},
		},
		emits: "the fields of `by`, `start`, `end`, those of `fields`; and late inputs on the stream `late`",
		add:   addSequence,
	},
}

func addDedupe(d *declaration) (added, error) {
	spec, err := d.clock("by")
	if err != nil {
		return added{}, err
	}
	dedupe := window.Dedupe{By: spec.By, Within: d.duration("within"), Time: spec.Time, Lag: spec.Lag, Idle: spec.Idle}
	c, err := window.AddDedupe(d.topology, d.ID, d.Parallelism, dedupe, d.allInputFields())
	return d.windowed(c, err)
}

func (d *declaration) condition(source string, at flux.Value) window.Condition {
	holds, plan, err := expr.Condition(source, d.allInputFields())
	if err != nil {
		at.Errorf("%s %q: %v", d.Kind, d.ID, err)
	}
	return window.Condition{Text: source, Holds: holds, Plan: plan}
}

var whereSuffix = regexp.MustCompile(`(?is)^(.*?\))\s*where\b\s*(.*)$`)

// aggregate reads one such as `count() where status >= 500`.
func (d *declaration) aggregate(name, call string, at flux.Value) (window.Field, error) {
	parts := whereSuffix.FindStringSubmatch(call)
	if parts == nil {
		return window.ParseField(name, call)
	}
	f, err := window.ParseField(name, parts[1])
	f.Where = d.condition(parts[2], at)
	return f, err
}

func addSequence(d *declaration) (added, error) {
	spec, err := d.clock("by")
	if err != nil {
		return added{}, err
	}
	s := window.Sequence{By: spec.By, Within: d.duration("within"), Time: spec.Time, Lag: spec.Lag, Idle: spec.Idle}
	for _, step := range d.With.Get("steps").List("step") {
		where := step.Get("where")
		if step.Only("key of a step", "name", "where", "times", "absent"); where.IsEmpty() {
			return added{}, &conf.Problem{Key: "steps", Message: fmt.Sprintf("step %d needs a where", len(s.Steps)+1)}
		}
		s.Steps = append(s.Steps, window.Step{Name: step.Get("name").Text(), Where: d.condition(where.Text(), where), Absent: step.Get("absent").Bool()})
		if times := step.Get("times"); times.IsSet() {
			s.Steps[len(s.Steps)-1].Times = times.Count()
		}
	}
	for name, value := range d.With.Get("fields").Entries() {
		call := value.Text()
		if !strings.Contains(call, "(") {
			call = "last(" + call + ")"
		}
		f, err := d.aggregate(name, call, value)
		_, field, _ := strings.Cut(f.Of, ".")
		d.checkAggregate(field, value, err)
		s.Fields = append(s.Fields, f)
	}
	return d.windowed(window.AddSequence(d.topology, d.ID, d.Parallelism, s))
}
