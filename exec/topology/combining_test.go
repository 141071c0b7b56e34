package topology_test

import (
	"sync/atomic"
	"testing"

	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

// partialSums adds up the second field.
type partialSums map[int]int64

func (p partialSums) Add(in *column.Batch, groups []int32, _ int) {
	for i, row := range in.Selection {
		p[int(groups[i])] += in.Vector(1).Read().Int(int(row))
	}
}

func (p partialSums) Append(row *tuple.Row, group int) { row.Int(p[group]) }
func (p partialSums) Reset()                           { clear(p) }

func TestAPartialAggregateThatIsStoredComesBackWhole(t *testing.T) {
	topo, total := topology.New("test"), topology.NewValue[int64]("total")
	feeder := tt.AddRewindingFeeder(topo, "numbers", Keyed{1, 10}, Keyed{2, 5}, Keyed{1, 20}, Keyed{1, 30})
	filter, err := expr.AddFilter(topo, "filter", 1, expr.FilterOptions{Input: []string{"key", "n"}, Where: "n > 0"}, topology.As[topology.Tuple](feeder).InOrder())
	if err != nil {
		t.Fatal(err)
	}
	var mended atomic.Bool
	topology.AddFunc(topo, "sum", 2, func(in topology.Tuple, out *topology.Out[topology.None]) error {
		if !mended.Load() {
			return topology.Reject(errBad)
		}
		partial, _ := in.At(2).Int()
		*total.Edit(out) += partial
		return nil
	}, filter.InOrder("key")).Key("key").Keeps(total).Combined(func([]string) column.Combiner { return partialSums{} })
	tt.Run(t, topo, func(t *testing.T, c *tt.Cluster) {
		c.Wait()
		mended.Store(true)
		c.Resend()
		c.Wait()
		if got, _ := tt.ValueOf(c, "sum", total, 1); got != 60 {
			t.Errorf("10, 20 and 30 add up to %d", got)
		}
	})
}
