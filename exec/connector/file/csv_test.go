package file

import (
	"os"
	"strings"
	"testing"

	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

func TestCSVIsAppendedUnderOneHeader(t *testing.T) {
	path := t.TempDir() + "/out.csv"
	for _, word := range []string{"a", "b,c"} {
		topo := topology.New("test")
		source := tt.AddRewindingFeeder(topo, "source", struct{ Word string }{word}).End()
		AddCSVSink(topo, "sink", 2, path, CSVOptions{Changes: true}, topology.As[topology.Tuple](source).Shuffle())
		topo.Set("topology.guarantee", "at-least-once")
		tt.Run(t, topo, func(_ *testing.T, c *tt.Cluster) { c.WaitEnded() })
	}
	if text, _ := os.ReadFile(path); string(text) != "word,revision,revoked\na,0,false\n\"b,c\",0,false\n" {
		t.Errorf("the file has %q", text)
	}
	other := &sink{path: path, header: []byte("word\n")}
	if err := other.Commit(topology.Transaction{}, []byte("d\n")); err == nil || !strings.Contains(err.Error(), "does not begin with the header") {
		t.Errorf("rows with other fields give %v", err)
	}
}
