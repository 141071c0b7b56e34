package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-isatty"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/internal/local"
)

// Terminal codes. With wrapping off, a long line is cut at the window's edge and so can still be erased.
const (
	eraseLine = "\r\x1b[K"
	wrapOff   = "\x1b[?7l"
	wrapOn    = "\x1b[?7h"
)

// progressLine is the last line of a terminal. It makes way for whatever the topology prints there.
type progressLine struct {
	terminal io.Writer

	mu      sync.Mutex
	shown   bool
	midLine bool // the topology has printed part of a line
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && isatty.IsTerminal(f.Fd()) && os.Getenv("TERM") != "dumb"
}

func (l *progressLine) show(s local.Summary) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.midLine {
		fmt.Fprint(l.terminal, eraseLine, wrapOff, progressText(s), wrapOn)
		l.shown = true
	}
}

func (l *progressLine) erase() { _, _ = l.above(l.terminal).Write(nil) }

// above returns a writer to w that first erases the line, if w is a terminal too.
func (l *progressLine) above(w io.Writer) io.Writer {
	if !isTerminal(w) {
		return w
	}
	return aboveProgress{l, w}
}

type aboveProgress struct {
	line *progressLine
	w    io.Writer
}

func (a aboveProgress) Write(text []byte) (int, error) {
	a.line.mu.Lock()
	defer a.line.mu.Unlock()
	if a.line.shown {
		fmt.Fprint(a.line.terminal, eraseLine)
		a.line.shown = false
	}
	if len(text) > 0 {
		a.line.midLine = text[len(text)-1] != '\n'
	}
	return a.w.Write(text)
}

func progressText(s local.Summary) string {
	var spouts stats.Counts
	var rejected uint64
	var trouble, remark string
	for _, f := range s.Components {
		if rejected += f.Rejected; f.Kind == conf.Spout {
			spouts.Add(f.Counts)
		}
		switch {
		case f.Failing != "":
			trouble = fmt.Sprintf("  %s passes nothing, so its tuples are replayed: %s", f.ID, f.Failing)
		case f.Waiting != "":
			trouble = fmt.Sprintf("  %s waits: %s", f.ID, f.Waiting)
		case f.Note != "":
			remark = fmt.Sprintf("  %s: %s", f.ID, f.Note)
		}
	}
	note := conf.Printable(cmp.Or(trouble, remark))
	if s.Resent.Total > 0 {
		note = fmt.Sprintf(", %d of %d resent%s", s.Resent.Done, s.Resent.Total, note)
	}
	if s.Draining {
		note = "  draining; Ctrl-C again stops at once" + note
	}
	elapsed := s.Elapsed.Truncate(time.Second)
	if !s.Started {
		return fmt.Sprintf("%s  starting%s", elapsed, note)
	}
	count := func(n uint64) string { return humanize.Comma(int64(n)) }
	return fmt.Sprintf("%s  %s in, %s acked, %s failed, %s rejected%s",
		elapsed, count(spouts.Emitted), count(spouts.Acked), count(spouts.Failed), count(rejected), note)
}
