package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// Limits on a sequence.
const (
	MaxSteps = 16
	MaxTimes = 1000
)

// Sequence is a pattern in the tuples of a key. Tuples that fit no step are passed over.
type Sequence struct {
	By    []string
	Steps []Step
	// Within is the longest from a match's first tuple to its last.
	Within time.Duration
	// Fields are aggregates of a step's tuples. Each is Of a step's name, with a dot and a field unless it is count.
	Fields []Field
	// Time, Lag and Idle are as in a Spec.
	Time      string
	Lag, Idle time.Duration
}

// Step is one tuple for which a condition holds.
type Step struct {
	Name  string
	Where Condition
	// Times, if set, asks for at least that many. Those that come before the next step's first belong to it too.
	Times int
	// Absent asks for none, between the steps around it or, at the end, until Within is up.
	Absent bool
}

func (s *Sequence) check() error {
	problem := func(key, format string, args ...any) error {
		return &conf.Problem{Key: key, Message: fmt.Sprintf(format, args...)}
	}
	if s.Within <= 0 || s.Within > MaxSize {
		return problem("within", "it needs within: the longest from a match's first tuple to its last, up to ten years")
	} else if len(s.Steps) == 0 || len(s.Steps) > MaxSteps {
		return problem("steps", "a sequence has from 1 to %d steps", MaxSteps)
	}
	for i, step := range s.Steps {
		switch {
		case step.Where.Holds == nil:
			return problem("steps", "step %d needs a where", i+1)
		case step.Absent && (i == 0 || step.Times != 0):
			return problem("steps", "step %d is absent, so it can neither be the first nor have times", i+1)
		case step.Times < 0 || step.Times > MaxTimes:
			return problem("steps", "times must be from 1 to %d", MaxTimes)
		case step.Name != "" && slices.ContainsFunc(s.Steps[:i], func(other Step) bool { return other.Name == step.Name }):
			return problem("steps", "two steps have the name %q", step.Name)
		}
	}
	return nil
}

// AddSequence adds a bolt that emits each match of a pattern: the fields of By, start, end, and Fields.
// Matches are earliest first, and do not overlap. Tuples of one time are taken in the order of their steps.
func AddSequence(t *topology.Topology, id string, parallelism int, s Sequence, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	spec := Spec{Size: s.Within, Time: s.Time, Lag: s.Lag, Idle: s.Idle, By: s.By}
	if err := cmp.Or(s.check(), spec.check()); err != nil {
		return nil, err
	}
	m := &matcher{history: newHistory[matchEntry](), keepsClosed: s.Time != Arrival, steps: s.Steps, within: int64(s.Within),
		rows: topology.NewSortedMap[matchEntry]("rows"), changed: topology.NewSortedMap[matchChange]("changed"), cursor: topology.NewValue[matchCursor]("cursor")}
	names := slices.Concat(s.By, []string{"start", "end"})
	for _, f := range s.Fields {
		name, field, _ := strings.Cut(f.Of, ".")
		step := slices.IndexFunc(s.Steps, func(step Step) bool { return step.Name == name && name != "" && !step.Absent })
		if step < 0 || field == "" && f.function != "count" {
			return nil, &conf.Problem{Key: "fields", Message: fmt.Sprintf("%q must name a step that is not absent, as count(STEP) and last(STEP.FIELD) do", f.Name)}
		} else if slices.Contains(names, f.Name) {
			return nil, &conf.Problem{Key: "fields", Message: fmt.Sprintf("a match already has a field %q", f.Name)}
		}
		f.Of = field
		names, m.fields, m.stepOf = append(names, f.Name), append(m.fields, f), append(m.stepOf, step)
	}
	for i, step := range s.Steps {
		topology.Meaning(m.rows, fmt.Sprint("step ", i+1), step.Where.Text)
	}
	c := addTimed(t, id, parallelism, &spec, s.Within+time.Nanosecond, m, inputs).TimerField("end")
	if spec.Time != Arrival && spec.Idle == 0 && slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Absent }) {
		c.AwaitsInputs()
	}
	return revised(&spec, c).Outputs(names...).Typed(func(inputs []conf.Types) (conf.Types, error) { return resultTypes(inputs, s.By, m.fields) }), nil
}
