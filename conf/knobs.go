package conf

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// MaxKnob bounds the value of a knob, in bytes.
const MaxKnob = 4 << 10

// LogLevelsKnob is the one that every Java component has.
const LogLevelsKnob = "java.log.levels"

// KnobType says which texts a knob takes.
type KnobType string

// The types of knobs. A duration is written as in 1m30s.
const (
	TextKnob     KnobType = "text"
	IntKnob      KnobType = "int"
	FloatKnob    KnobType = "float"
	BoolKnob     KnobType = "bool"
	DurationKnob KnobType = "duration"
)

// KnobTypes lists their names.
func KnobTypes() []string {
	return []string{string(TextKnob), string(IntKnob), string(FloatKnob), string(BoolKnob), string(DurationKnob)}
}

// Knob declares a setting that `gale set` may change. Its values are text, whatever its type.
type Knob struct {
	Key     string `json:"key"`
	Default string `json:"default"`
	// Type, if empty, is that of Default.
	Type KnobType `json:"type"`
	// Min and Max, unless empty, are the least and the greatest value of a number or a duration.
	Min string `json:"min,omitempty"`
	Max string `json:"max,omitempty"`
	// Choices, if there are any, are the only values.
	Choices []string `json:"choices,omitempty"`
	// Empty lets text be empty.
	Empty bool `json:"empty,omitempty"`
}

// These leave out a leading zero, which makes a code of a number.
var (
	wholeNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
	anyNumber   = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
)

// read returns a value's place among those of its type, as one of two numbers, since a float cannot hold every integer.
func (t KnobType) read(value string) (whole int64, float float64, ok bool) {
	switch t {
	case IntKnob:
		n, err := strconv.ParseInt(value, 10, 64)
		return n, 0, err == nil && wholeNumber.MatchString(value)
	case FloatKnob:
		f, _ := strconv.ParseFloat(value, 64) // the pattern leaves only a value out of range, which is infinite
		return 0, f, anyNumber.MatchString(value) && !math.IsInf(f, 0)
	case DurationKnob:
		d, err := time.ParseDuration(value)
		return int64(d), 0, err == nil
	case BoolKnob:
		return 0, 0, value == "true" || value == "false"
	}
	return 0, 0, true
}

func (t KnobType) takes(value string) bool {
	_, _, ok := t.read(value)
	return ok
}

func (t KnobType) less(a, b string) bool {
	wholeA, floatA, _ := t.read(a)
	wholeB, floatB, _ := t.read(b)
	return wholeA < wholeB || floatA < floatB
}

// Typed returns the knob with a Type: the narrowest that takes its default, its limits and its choices.
func (k Knob) Typed() Knob {
	values := slices.Concat([]string{k.Default, cmp.Or(k.Min, k.Default), cmp.Or(k.Max, k.Default)}, k.Choices)
	for _, t := range []KnobType{BoolKnob, IntKnob, FloatKnob, DurationKnob, TextKnob} {
		if k.Type == "" && !slices.ContainsFunc(values, func(value string) bool { return !t.takes(value) }) {
			k.Type = t
		}
	}
	return k
}

// Takes describes the knob's values, as in "a whole number from 1 to 10".
func (k Knob) Takes() string {
	if len(k.Choices) > 0 {
		return "one of " + strings.Join(k.Choices, ", ")
	}
	what := map[KnobType]string{IntKnob: "a whole number", FloatKnob: "a number", BoolKnob: "true or false", DurationKnob: "a duration"}[k.Type]
	switch {
	case what == "" && k.Empty:
		return "any text"
	case what == "":
		return "text that is not empty"
	case k.Min != "" && k.Max != "":
		return fmt.Sprintf("%s from %s to %s", what, k.Min, k.Max)
	case k.Min != "":
		return what + " of at least " + k.Min
	case k.Max != "":
		return what + " of at most " + k.Max
	case k.Type == DurationKnob:
		return what + ", such as 1m30s"
	}
	return what
}

// Check says why the knob cannot have a value.
func (k Knob) Check(value string) error {
	if len(value) > MaxKnob || !utf8.ValidString(value) {
		return fmt.Errorf("a knob's value must be text of at most %d bytes", MaxKnob)
	}
	fits := k.Type.takes(value) && (k.Empty || strings.TrimSpace(value) != "") && (len(k.Choices) == 0 || slices.Contains(k.Choices, value))
	if !fits || k.Min != "" && k.Type.less(value, k.Min) || k.Max != "" && k.Type.less(k.Max, value) {
		return fmt.Errorf("the knob %q takes %s, not %.100q", k.Key, k.Takes(), value)
	}
	return nil
}

// Validate finds a mistake in the declaration of a knob that is Typed.
func (k Knob) Validate() error {
	if !slices.Contains(KnobTypes(), string(k.Type)) {
		return fmt.Errorf("the knob %q has the unknown type %q; %s", k.Key, k.Type, Suggest(string(k.Type), KnobTypes()))
	}
	if k.Min+k.Max != "" && (k.Type == TextKnob || k.Type == BoolKnob) {
		return fmt.Errorf("the knob %q has a min or a max, so those and its default must all be numbers or all be durations", k.Key)
	}
	for _, value := range append([]string{k.Min, k.Max}, k.Choices...) {
		if value != "" && !k.Type.takes(value) {
			return fmt.Errorf("the knob %q is of type %s, which %.100q is not", k.Key, k.Type, value)
		}
	}
	if k.Min != "" && k.Max != "" && k.Type.less(k.Max, k.Min) {
		return fmt.Errorf("the min of the knob %q is above its max", k.Key)
	}
	if k.Default == "" {
		return nil
	} else if err := k.Check(k.Default); err != nil {
		return fmt.Errorf("%w, which is its default", err)
	}
	return nil
}

func (v *componentCheck) knobs() {
	for _, k := range v.component.KnobDeclarations {
		if err := k.Validate(); err != nil {
			v.report(Problem{}, "%v", err)
		}
	}
}

// Knobs lists the keys that `gale set` may set.
func (t *Topology) Knobs() (keys []string) {
	for _, c := range t.Components {
		keys = append(keys, c.Knobs...)
	}
	return keys
}

// KnobDeclarations returns those of one knob, which several components may read. A description of an older gale has none, and its knobs take any text.
func (t *Topology) KnobDeclarations(key string) ([]Knob, error) {
	switch keys := t.Knobs(); {
	case len(keys) == 0:
		return nil, fmt.Errorf("topology %q has no knobs; a `knobs` spout lists them", t.Name)
	case !slices.Contains(keys, key):
		return nil, fmt.Errorf("topology %q has no knob %.100q; %s", t.Name, key, Suggest(key, keys))
	}
	var found []Knob
	for _, c := range t.Components {
		if i := slices.IndexFunc(c.KnobDeclarations, func(k Knob) bool { return k.Key == key }); i >= 0 {
			found = append(found, c.KnobDeclarations[i])
		}
	}
	if found == nil {
		found = []Knob{{Key: key, Type: TextKnob, Empty: true}}
	}
	return found, nil
}

// CheckKnob says why a knob cannot be set so.
func (t *Topology) CheckKnob(key, value string) error {
	declarations, err := t.KnobDeclarations(key)
	for _, k := range declarations {
		err = cmp.Or(err, k.Check(value))
	}
	return err
}

// WithKnob returns a copy of some knobs with one more set.
func WithKnob(knobs map[string]string, key, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, knobs)
	changed[key] = value
	return changed
}

// WithoutKnob returns a copy of some knobs with one back at its default.
func WithoutKnob(knobs map[string]string, key string) map[string]string {
	changed := maps.Clone(knobs)
	delete(changed, key)
	return changed
}
