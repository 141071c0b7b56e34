package tracing

import (
	"strings"
	"testing"

	"github.com/gale/gale/conf"
)

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		text, value string
		holds       bool
	}{
		{"n=5", "5.0", true}, {"n == 5", "6", false}, {"n>=500", "1000", true}, {"n<500", "1000", false}, {"n>-1.5", "-1", true},
		{"id=9007199254740993", "9007199254740992", false}, {"path~/a=b", "x/a=b", true}, {"path!~api", "/api", false},
		{"word!=nan", "NaN", true}, {"word=", "", true}, {"at<=2030-01-02", "2030-01-01T00:00:00Z", true},
	} {
		if condition, err := ParseCondition(c.text); err != nil || condition.Holds(c.value) != c.holds {
			t.Errorf("%s of %q is not %v: %+v, %v", c.text, c.value, c.holds, condition, err)
		}
	}
}

func FuzzParseCondition(f *testing.F) {
	for _, seed := range []string{"a=b", "=b", "a!b", "a", "a<=>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := ParseCondition(text)
		if err != nil {
			return
		}
		if want := !strings.Contains("!= < > !~", c.Operator) || c.Operator == "=" || c.Operator == "~"; c.Holds(c.Value) != want {
			t.Errorf("%+v of its own value is not %v", c, want)
		}
	})
}

func TestAWatchThatCouldShowNothingIsRefused(t *testing.T) {
	topology := &conf.Topology{Name: "t", Components: []conf.Component{
		{ID: "in", Kind: conf.Spout, Streams: []conf.Stream{{Name: "default", Fields: []string{"a"}}, {Name: "other", Fields: []string{"b"}}}},
		{ID: "out", Kind: conf.Bolt, Streams: []conf.Stream{{Name: "default", Fields: []string{"a"}}}},
	}}
	a, b := Condition{Field: "a"}, Condition{Field: "b"}
	for want, watch := range map[string]Watch{
		"no component":       {},
		`"out" is a bolt`:    {Trace: true, Component: "out"},
		`no stream "others"`: {Component: "in", Stream: "others"},
		`a field "b"`:        {Component: "in", Stream: "default", Where: []Condition{b}},
		"no one stream":      {Component: "in", Where: []Condition{a, b}},
		"":                   {Trace: true, Where: []Condition{b}},
	} {
		watch.Rate = 1
		if err := watch.Check(topology); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", watch, err, want)
		}
	}
}
