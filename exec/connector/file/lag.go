package file

import "github.com/gale/gale/exec/topology"

// Lag is what has yet to be emitted. Unread records are taken to be as long as those so far. A compressed file does not tell its length.
func (s *spout[O]) Lag() (lag topology.Lag, known bool) {
	files, window := &s.source.files, &s.source.window
	known = true
	for _, p := range files.open {
		if !p.finished && p.reader.packed {
			known = false
		} else if !p.finished {
			lag.Bytes += max(p.reader.size()-p.read.Offset, 0)
		}
	}
	for _, p := range files.queue {
		if p.queued {
			lag.Bytes, known = lag.Bytes+max(p.Size-p.read.Offset, 0), known && !p.Unsized
		}
	}
	if lag.Records = int64(window.next-s.unsent) + int64(len(s.failed)); window.added > 0 {
		lag.Records += int64(float64(lag.Bytes) * float64(window.next) / float64(window.added))
	}
	return lag, known && (window.added > 0 || lag.Bytes == 0)
}
