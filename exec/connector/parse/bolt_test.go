package parse_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

type record struct {
	Title string
	Body  any
}

// through returns what a bolt emits for records, as JSON, and why it rejects some.
func through[R any](t *testing.T, add func(*topology.Topology, topology.Input[topology.Tuple]) topology.Emitter, records ...R) (emitted, causes []string) {
	topo := topology.New("test")
	feeder := topologytest.AddFeeder(topo, "records", records...)
	bolt := add(topo, topology.StreamOf(feeder.Component, conf.DefaultStream).Shuffle())
	topology.AddFunc(topo, "out", 1, func(in topology.Tuple, _ *topology.Out[topology.None]) error {
		emitted = append(emitted, string(in.AppendJSON(nil)))
		return nil
	}, topology.StreamOf(bolt, conf.DefaultStream).Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		for _, r := range c.Rejected() {
			causes = append(causes, r.Cause)
		}
		if acked := len(feeder.Acked()); acked != len(records) {
			t.Errorf("%d of %d records were acked", acked, len(records))
		}
	})
	return emitted, causes
}

func wantAll(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSplit(t *testing.T) {
	for field, want := range map[string][]string{"": {"First", "title"}, "body": {"a", "B,", "c", "d", "a"}} {
		emitted, causes := through(t, func(topo *topology.Topology, in topology.Input[topology.Tuple]) topology.Emitter {
			return parse.AddSplit(topo, "split", 1, field, in)
		}, record{"First title", " a\tB,\r\nc\u00a0d  a "}, record{" ", nil}, record{"", 7})
		for i, word := range want {
			want[i] = fmt.Sprintf(`{"word":%q}`, word)
		}
		if wantAll(t, emitted, want...); field == "" {
			wantAll(t, causes)
		} else {
			wantAll(t, causes, `field "body" is of type integer, not text`)
		}
	}
}

func TestParseKeepsFieldsAndRejectsAllButBlankText(t *testing.T) {
	format, err := parse.Regex(`^(?P<body>\w+)=(?P<value>\d+)?$`)
	if err != nil {
		t.Fatal(err)
	}
	emitted, causes := through(t, func(topo *topology.Topology, in topology.Input[topology.Tuple]) topology.Emitter {
		options := parse.Options{Field: "body", NewFormat: func() parse.Format { return format }, Keep: []string{"body", "title"}}
		return parse.Add(topo, "parse", 1, options, in)
	}, record{"one", "a=01"}, record{"blank", " \t"}, record{"bad", "a:1"}, record{"two", "b="})
	wantAll(t, emitted, `{"body":"a","value":"01","title":"one"}`, `{"body":"b","value":null,"title":"two"}`)
	wantAll(t, causes, "the text does not match the pattern")
}
