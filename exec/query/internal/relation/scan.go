package relation

import (
	"slices"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddScan adds a bolt that only applies its Calc. In has a column for each field of its inputs. A row that fails is rejected.
func AddScan(s Stage, forwards []string) *Bolt {
	return topology.AddBolt(s.Topology, s.ID, s.Parallelism, func() *scan { return newScan(&s) }).Outputs(s.Then.Fields...).Forwards(forwards...).Stateless().PassesRevisions()
}

type scan struct {
	*program
	then Calc
	// used says of each field, up to the last that is, whether the calc reads it.
	used []bool
}

func newScan(s *Stage) *scan {
	then, needs := s.Then.Pruned()
	b := &scan{program: then.compile(s.In), then: then}
	for i, c := range s.In {
		if slices.Contains(needs, c) {
			b.used = append(append(b.used, make([]bool, i-len(b.used))...), true)
		}
	}
	return b
}

func (b *scan) read(encoded string) {
	for i, used := range b.used {
		var v tuple.Value
		if v, encoded = tuple.Cut(encoded); used {
			b.row[i].Read(v)
		}
	}
}

func (b *scan) Process(in topology.Tuple, out *out) error {
	b.read(in.Encoded())
	rows, err := b.run()
	emitAll(rows, out)
	return topology.Reject(err)
}
