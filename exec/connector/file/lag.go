package file

import "github.com/gale/gale/exec/topology"

// Lag is what has yet to be read of the files. A compressed one does not tell.
func (s *spout[O]) Lag() (lag topology.Lag, known bool) {
	for _, p := range s.source.files.open {
		if !p.finished && !p.reader.packed {
			lag.Bytes += max(p.reader.size()-p.read.Offset, 0)
		}
	}
	for _, p := range s.source.files.queue {
		if p.queued {
			lag.Bytes += max(p.Size-p.read.Offset, 0)
		}
	}
	return lag, true
}
