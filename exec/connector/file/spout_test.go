package file

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

func TestThePositionsOfSeveralSpoutsFitOneCommit(t *testing.T) {
	const spouts, files, limit = 4, 200, 512 << 10
	t.Chdir(t.TempDir())
	for i := range files {
		must(t, os.WriteFile(fmt.Sprint(strings.Repeat("x", 200), i), []byte("line\n"), 0o600))
	}
	topo := topology.New("test").Set(conf.KeyGuarantee, "exactly-once")
	for i := range spouts {
		_, err := AddSpout(topo, fmt.Sprint("files", i), 1, SpoutOptions{Paths: []string{"x*"}, Follow: new(false)})
		must(t, err)
	}
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		var before [spouts]conf.Positions
		c.WaitUntil("every file has a position", func() bool {
			size, saved := 0, 0
			for i := range spouts {
				now := c.Positions(fmt.Sprint("files", i))
				moved := maps.Clone(now)
				maps.DeleteFunc(moved, func(key string, position []byte) bool { return bytes.Equal(position, before[i][key]) })
				encoded, err := json.Marshal(moved)
				must(t, err)
				before[i], size, saved = now, size+len(encoded), saved+len(now)
			}
			if size > limit {
				t.Errorf("a commit has %d bytes of positions", size)
			}
			return saved == spouts*(files+1)
		})
	})
}

func TestAFileThatIsRemovedBeforeARollbackIsReadToItsEnd(t *testing.T) {
	for _, follow := range []bool{false, true} {
		t.Chdir(t.TempDir())
		text, want := numbered(1, 3000)
		must(t, os.WriteFile("a.log", []byte(text), 0o600))
		topo := topology.New("test").Set(conf.KeyGuarantee, "exactly-once").Set(conf.KeyMaxPending, 100)
		lines, err := AddSpout(topo, "lines", 1, SpoutOptions{Paths: []string{"*.log"}, Follow: &follow})
		must(t, err)
		var removed atomic.Bool
		slow := topology.AddFunc(topo, "slow", 1, func(in Line, out *topology.Out[Line]) error {
			time.Sleep(time.Millisecond)
			if in.Line == want[1400] && !removed.Swap(true) {
				must(t, os.Remove("a.log"))
			}
			out.Emit(in)
			return nil
		}, lines.Shuffle())
		output := topologytest.Capture(topo, "out", 1, slow.Shuffle())
		topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
			c.WaitUntil("the file is removed", removed.Load)
			c.RollBack()
			c.WaitUntil("every line is out", func() bool { return len(output.All()) >= len(want) })
			if !slices.EqualFunc(output.All(), want, func(l Line, want string) bool { return l.Line == want }) || len(c.Rejected()) > 0 {
				t.Errorf("%d lines; rejected: %v", len(output.All()), c.Rejected())
			}
		})
	}
}
