package feed

import "github.com/gale/gale/exec/topology"

// Lag is as of the last read, with the records that wait here.
func (s *spout[O]) Lag() (lag topology.Lag, known bool) {
	if s.last.Lag == nil {
		return lag, false
	}
	return topology.Lag{Records: *s.last.Lag + int64(s.next()-min(max(s.unsent, s.first), s.next()))}, true
}
