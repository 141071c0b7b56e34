package child

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	// maxLine is the length at which a printed line is broken.
	maxLine = 8 << 10
	// A child may put this much in the log each second. The rest is only counted, so a flood costs little.
	maxLinesLogged = 5000
	maxBytesLogged = 1 << 20
	// maxTail is how much of the latest text an error quotes.
	maxTail = 1500
)

// Printed logs what a child writes outside the protocol, and keeps the end of it. Any goroutine may use it.
type Printed struct {
	Log *slog.Logger
	// Parse, unless nil, takes the level off a line.
	Parse func(line string) (slog.Level, string)

	mu                    sync.Mutex
	second                time.Time
	lines, bytes, dropped int
	latest                []byte
	latestAt              time.Time
}

// CopyFrom takes all of a standard error.
func (p *Printed) CopyFrom(stderr io.Reader) {
	reader := bufio.NewReaderSize(stderr, maxLine)
	for {
		line, _, err := reader.ReadLine()
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.reportDropped()
			return
		}
		p.Text("stderr", string(line))
	}
}

// Text logs the lines of some text.
func (p *Printed) Text(stream, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for line := range strings.Lines(text) {
		if line = strings.TrimRight(line[:min(len(line), maxLine)], " \r\n"); line == "" {
			continue
		}
		p.addToTail(line)
		if now := time.Now(); now.Sub(p.second) >= time.Second {
			p.reportDropped()
			p.second, p.lines, p.bytes = now, 0, 0
		}
		if p.lines, p.bytes = p.lines+1, p.bytes+len(line); p.lines > maxLinesLogged || p.bytes > maxBytesLogged {
			p.dropped++
		} else if p.Parse != nil {
			level, message := p.Parse(line)
			p.Log.Log(context.Background(), level, message, "from", stream)
		} else {
			p.Log.Info(line, "from", stream)
		}
	}
}

// Keep adds text to the tail without logging it.
func (p *Printed) Keep(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addToTail(text[max(0, len(text)-2*maxTail):])
}

// Outlived says that the child has answered something that was sent at a time. What it printed before then did not end it, and leaves the tail.
func (p *Printed) Outlived(sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latestAt.Before(sent) {
		p.latest = p.latest[:0]
	}
}

func (p *Printed) addToTail(line string) {
	p.latestAt = time.Now()
	if p.latest = append(append(p.latest, line...), '\n'); len(p.latest) > 4*maxTail {
		p.latest = p.latest[:copy(p.latest, p.latest[len(p.latest)-2*maxTail:])]
	}
}

func (p *Printed) reportDropped() {
	if p.dropped > 0 {
		p.Log.Warn("the child printed too much to log", "lines_left_out", p.dropped)
	}
	p.dropped = 0
}

// Tail returns the last that was printed.
func (p *Printed) Tail() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return TailOf(string(p.latest))
}

// TailOf returns the last lines of text, where a Python traceback has its cause.
func TailOf(text string) string {
	if text = strings.TrimSpace(text); len(text) <= maxTail {
		return text
	}
	text = text[len(text)-maxTail:]
	return "…" + strings.ToValidUTF8(text[max(0, strings.IndexByte(text, '\n')):], "")
}
