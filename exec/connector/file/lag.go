package file

import "github.com/gale/gale/exec/topology"

// Lag is what has yet to be read of the files that are open. A compressed one does not tell.
func (s *spout[O]) Lag() (lag topology.Lag, known bool) {
	for _, p := range s.source.files.partitions {
		if p.reader != nil && !p.finished && !p.reader.packed {
			lag.Bytes += max(p.reader.size()-p.read.Offset, 0)
		}
	}
	return lag, true
}
