package conf

import (
	"strings"
	"testing"
)

func TestAKnobTakesOnlyValuesOfItsTypeAndRange(t *testing.T) {
	for _, c := range []struct {
		knob           Knob
		takes, refuses string
	}{
		{Knob{Default: "5"}, "0|-7|9007199254740993", "banana|| 5|2.5|05|1e3|99999999999999999999"},
		{Knob{Default: "5", Max: "9007199254740992"}, "9007199254740992", "9007199254740993"},
		{Knob{Default: "1", Min: "0.5", Max: "2"}, "0.5|2|1e0", "0.49|2.1|NaN|Inf|1e999|0x1"},
		{Knob{Default: "5", Type: FloatKnob}, "2.5", "x"},
		{Knob{Default: "true"}, "false", "yes|1|"},
		{Knob{Default: "5s", Min: "1s"}, "1m30s", "5|999ms"},
		{Knob{Default: "01067"}, "banana", "| |\xff|" + strings.Repeat("x", MaxKnob+1)},
		{Knob{Default: "a", Empty: true}, "|b", "\xff"},
		{Knob{Default: "1", Choices: []string{"1", "all"}}, "1|all", "2|"},
	} {
		k := c.knob.Typed()
		if err := k.Validate(); err != nil {
			t.Error(err)
		}
		for want, values := range map[bool]string{true: c.takes, false: c.refuses} {
			for value := range strings.SplitSeq(values, "|") {
				if err := k.Check(value); (err == nil) != want {
					t.Errorf("%+v and %.20q give %v", k, value, err)
				}
			}
		}
	}
}

func TestMistakesInTheDeclarationOfAKnob(t *testing.T) {
	for want, k := range map[string]Knob{
		"which is its default": {Default: "0", Min: "1"}, "above its max": {Default: "1", Min: "2", Max: "1"}, "has a min or a max": {Default: "a", Min: "1"},
		"unknown type": {Type: "integer"}, `which "0.5" is not`: {Default: "1", Type: IntKnob, Min: "0.5"},
	} {
		if err := k.Typed().Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", k, err, want)
		}
	}
}

func TestAKnobsDefaultIsNotPublic(t *testing.T) {
	whole := Topology{Components: []Component{{Knobs: []string{"key"}, KnobDeclarations: []Knob{{Key: "key", Default: "7", Type: IntKnob}}}}}
	public := whole.Public()
	if public.Components[0].KnobDeclarations[0].Default != "" || whole.Components[0].KnobDeclarations[0].Default != "7" || public.CheckKnob("key", "x") == nil {
		t.Errorf("%+v is public of %+v", public, whole)
	}
}
