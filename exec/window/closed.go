package window

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// A closed window is one entry of the archive: what was published for it, and then the panes that it was the last to have, each after its number.

// archiveTime is shared by as many windows as overlap, so that the panes of any one are under two times at most.
func (w *timed[I, A, O]) archiveTime(end int64) int64 { return w.nanos(ceilTo(end, w.size)) }

const windowsKey topology.SortKey = "w"

func (w *timed[I, A, O]) windowKey(end int64) topology.SortKey {
	if w.size == w.slide {
		return windowsKey
	}
	return windowsKey.WithInts((ceilTo(end, w.size) - end) / w.slide)
}

func closedWindow(published topology.Published, panes []byte) string {
	var room [128]byte
	return string(append(tuple.AppendText(room[:0], string(published)), panes...))
}

func (f *firingWindow[I, A, O]) appendPane(p *piece[A]) (err error) {
	if f.encoded, err = f.codec.Append(f.encoded[:0], &p.a); err != nil {
		return fmt.Errorf("store a closed window: %w", err)
	}
	f.leaving = append(binary.AppendUvarint(binary.AppendVarint(f.leaving, p.pane/f.pane), uint64(len(f.encoded))), f.encoded...)
	return nil
}

// panesOf yields the encoded panes of an entry, by start.
func (w *timed[I, A, O]) panesOf(entry string) iter.Seq2[int64, string] {
	return func(yield func(int64, string) bool) {
		r := tuple.Reader{Rest: entry}
		for r.Text(); r.Rest != "" && r.Err() == nil; {
			if !yield(r.Varint()*w.pane, r.Text()) {
				return
			}
		}
	}
}

// unarchive reads a pane, and reports whether there was one.
func (w *timed[I, A, O]) unarchive(pane int64, into *A, out *topology.Out[O]) bool {
	end := w.lastEnd(pane)
	entry, _ := w.archive.Get(out, w.archiveTime(end), w.windowKey(end))
	for start, encoded := range w.panesOf(entry) {
		if start == pane {
			w.decode(encoded, into)
			return true
		}
	}
	return false
}

// withArchived adds the panes of a window that are not open, and returns what was published for it.
func (w *timed[I, A, O]) withArchived(pieces []piece[A], start, end int64, out *topology.Out[O]) (_ []piece[A], published topology.Published) {
	open := make(map[int64]bool, len(pieces))
	for i := range pieces {
		open[pieces[i].pane] = true
	}
	for shared := ceilTo(end, w.size); shared <= ceilTo(w.lastEnd(end-w.pane), w.size); shared += w.size {
		for _, entry := range w.archive.Range(out, w.nanos(shared), windowsKey, windowsKey.End()) {
			for pane, encoded := range w.panesOf(entry) {
				if pane >= start && pane < end && !open[pane] {
					pieces = append(pieces, piece[A]{pane: pane})
					w.decode(encoded, &pieces[len(pieces)-1].a)
				}
			}
		}
	}
	entry, _ := w.archive.Get(out, w.archiveTime(end), w.windowKey(end))
	return pieces, topology.Published((&tuple.Reader{Rest: entry}).Text())
}
