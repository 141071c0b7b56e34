package parquet

import (
	"io"

	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/topology"
)

// AddSpout adds a reliable spout of the rows of Parquet files. lake.AddTableSpout says what its fields are.
func AddSpout(t *topology.Topology, id string, parallelism int, options lake.SpoutOptions, fields ...string,
) (*topology.Component[topology.None, topology.Tuple], error) {
	return lake.AddTableSpout(t, id, parallelism, options, fields, func(file lake.File, content io.ReaderAt) (lake.TableScanner, error) {
		return newScanner(content, file.Size)
	})
}

func (s *scanner) Columns() (names []string) {
	for _, n := range s.schema.root.children {
		names = append(names, n.Name)
	}
	return names
}

func (s *scanner) Begin(chosen lake.Choice, from int64) error {
	s.fields, s.constants = make([]*node, len(chosen.Columns)), chosen.Constants
	for i, at := range chosen.Columns {
		if at >= 0 {
			s.fields[i] = s.schema.root.children[at]
		}
	}
	return s.seek(from)
}
