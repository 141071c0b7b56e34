package file

import "github.com/gale/gale/exec/connector/parse"

// Limits on the lines kept behind the oldest one that has not been acked. Reading pauses at either.
const (
	maxWindowLines = 1 << 20
	maxWindowBytes = 128 << 20
)

// line is one that has been read, and that the position has not yet passed.
type line struct {
	partition *partition
	// raw has the line end. Of a line that is too long, it is only the last bytes.
	raw string
	end int64
	// flaw is set when the line is to be rejected.
	flaw *flaw
	// record is set if the spout feeds parsers. One with no raw text must go out with the next, since no position lies between them.
	record *parse.Record
	acked  bool
}

// flaw is why some of a file cannot be emitted, with where that starts.
type flaw struct {
	cause  error
	start  int64
	sample string
	// broken is the file's size, if the flaw is all the rest of it.
	broken int64
	// lost means that the text from start on is gone.
	lost bool
}

// window holds lines from their reading until they and all before them are acked. Ids count up in
// order of reading, so a partition's position only ever moves past an unbroken run of acked lines.
type window struct {
	ring        []line // its length is a power of two, and id's place is id modulo that
	first, next uint64
	// bytes is the size of the lines that it has, and added of all that it has had.
	bytes, added int
}

func (w *window) full() bool  { return w.next-w.first >= maxWindowLines || w.bytes >= maxWindowBytes }
func (w *window) empty() bool { return w.first == w.next }

// line returns the line with that id, or nil if it is not waiting for an ack.
func (w *window) line(id uint64) *line {
	if id < w.first || id >= w.next || w.slot(id).acked {
		return nil
	}
	return w.slot(id)
}

func (w *window) slot(id uint64) *line { return &w.ring[id&uint64(len(w.ring)-1)] }

func (w *window) add(l line) {
	if int(w.next-w.first) == len(w.ring) {
		old := *w
		w.ring = make([]line, max(1024, 2*len(old.ring)))
		for id := w.first; id < w.next; id++ {
			*w.slot(id) = *old.slot(id)
		}
	}
	*w.slot(w.next) = l
	w.next++
	w.bytes, w.added = w.bytes+len(l.raw), w.added+len(l.raw)
}

func (w *window) ack(id uint64) {
	if l := w.line(id); l != nil {
		l.acked = true
	}
	for ; !w.empty() && w.slot(w.first).acked; w.first++ {
		l := w.slot(w.first)
		if p := l.partition; l.raw != "" {
			p.Acked.Offset, p.lastAcked, p.Broken, p.changed, p.moved = l.end, l.raw, 0, true, true
		} else if l.flaw != nil && l.flaw.lost {
			p.Size, p.Unsized, p.Gap, p.reporting, p.changed, p.moved = l.flaw.start, p.Unsized && !p.absent(), false, false, true, true
			p.Losses++
		} else if l.flaw != nil {
			p.Broken, p.changed, p.moved = l.flaw.broken, true, true
		}
		if l.record != nil && l.record.NewHeader {
			l.partition.Header = l.record.Header
		}
		w.bytes -= len(l.raw)
		*l = line{}
	}
}
