package tracing

import (
	"strings"
	"testing"

	"github.com/gale/gale/conf"
)

func TestAWatchThatCouldShowNothingIsRefused(t *testing.T) {
	topology := &conf.Topology{Name: "t", Components: []conf.Component{
		{ID: "in", Kind: conf.Spout, Streams: []conf.Stream{{Name: "default", Fields: []string{"a"}}, {Name: "other", Fields: []string{"b"}}}},
		{ID: "out", Kind: conf.Bolt, Streams: []conf.Stream{{Name: "default", Fields: []string{"a"}}}},
	}}
	for want, watch := range map[string]Watch{
		"no component":       {},
		`"out" is a bolt`:    {Trace: true, Component: "out"},
		`no stream "others"`: {Component: "in", Stream: "others"},
		"":                   {Trace: true},
	} {
		watch.Rate = 1
		if err := watch.Check(topology); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", watch, err, want)
		}
	}
}
