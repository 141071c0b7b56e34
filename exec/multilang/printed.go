package multilang

import (
	"bufio"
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

// printed logs what a child writes outside the protocol, and keeps the end of it. Any goroutine may use it.
type printed struct {
	log *slog.Logger

	mu                    sync.Mutex
	second                time.Time
	lines, bytes, dropped int
	latest                []byte
}

func (p *printed) copyFrom(stderr io.Reader) {
	reader := bufio.NewReaderSize(stderr, maxLine)
	for {
		line, _, err := reader.ReadLine()
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.reportDropped()
			return
		}
		p.text("stderr", string(line))
	}
}

func (p *printed) text(stream, text string) {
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
		} else {
			p.log.Info(line, "from", stream)
		}
	}
}

// keep adds text to the tail without logging it.
func (p *printed) keep(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addToTail(text)
}

func (p *printed) addToTail(line string) {
	if p.latest = append(append(p.latest, line...), '\n'); len(p.latest) > 4*maxTail {
		p.latest = p.latest[:copy(p.latest, p.latest[len(p.latest)-2*maxTail:])]
	}
}

func (p *printed) reportDropped() {
	if p.dropped > 0 {
		p.log.Warn("the child printed too much to log", "lines_left_out", p.dropped)
	}
	p.dropped = 0
}

func (p *printed) tail() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return tailOf(string(p.latest))
}

// tailOf returns the last lines of text, where a Python traceback has its cause.
func tailOf(text string) string {
	if text = strings.TrimSpace(text); len(text) <= maxTail {
		return text
	}
	text = text[len(text)-maxTail:]
	return "…" + strings.ToValidUTF8(text[max(0, strings.IndexByte(text, '\n')):], "")
}
