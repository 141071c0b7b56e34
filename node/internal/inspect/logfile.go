package inspect

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

const (
	// maxRead bounds what is read of one file at once, in bytes, apart from a search.
	maxRead   = 4 << 20
	maxSearch = 32 << 20
	// maxLine is where a line is cut.
	maxLine = 16 << 10
)

type logRequest struct {
	Name string `json:"name"`
	api.LogOptions
	// Cursors is by worker. It is nil in the first request, which gets the last lines.
	Cursors map[int]logCursor `json:"cursors"`
}

type logAnswer struct {
	Lines   []api.LogLine     `json:"lines"`
	Cursors map[int]logCursor `json:"cursors"`
}

// logCursor is how far a worker's log has been read.
type logCursor struct {
	Offset int64 `json:"offset"`
	// Rotated is when the older file was written, by which a rotation is noticed.
	Rotated int64 `json:"rotated,string"`
	// Time and Level are those of the last line that had any.
	Time  time.Time `json:"time"`
	Level string    `json:"level"`
}

func (in *Inspector) readLogs(r logRequest) (logAnswer, error) {
	answer := logAnswer{Cursors: map[int]logCursor{}}
	entries, err := os.ReadDir(in.LogDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return answer, err
	}
	for _, entry := range entries {
		rest, ours := strings.CutPrefix(entry.Name(), r.Name+".")
		number, isLog := strings.CutSuffix(rest, ".log")
		worker, err := strconv.Atoi(number)
		if !ours || !isLog || err != nil || cmp.Or(r.Worker, worker) != worker {
			continue
		}
		path := filepath.Join(in.LogDir, entry.Name())
		cursor, text := r.Cursors[worker], ""
		if _, known := r.Cursors[worker]; r.Cursors == nil {
			text = cursor.readLast(path, r.LogOptions)
		} else {
			if !known {
				_, cursor.Rotated = sizeOf(path + ".1")
			}
			text = cursor.readOn(path)
		}
		text = in.ConcealLog(entry.Name(), text) // before the match, which would otherwise tell of a secret
		_, written := sizeOf(path)
		lines := cursor.parse(text, api.LogLine{Node: in.Self, Worker: worker, Time: time.Unix(0, written).UTC()}, r)
		if r.Cursors == nil {
			lines = lines[max(len(lines)-r.Lines, 0):]
		}
		answer.Lines, answer.Cursors[worker] = append(answer.Lines, lines...), cursor
	}
	return answer, nil
}

// sizeOf is 0 for a file that is not there.
func sizeOf(path string) (size, written int64) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, 0
	}
	return info.Size(), info.ModTime().UnixNano()
}

func readPart(path string, from, length int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, from, length)) // what was read is still of use
	return string(text)
}

// readLast returns the end of the older file and the present one together.
func (c *logCursor) readLast(path string, options api.LogOptions) string {
	most := min(int64(options.Lines+64)<<10, maxRead)
	if options.Match != "" {
		most = maxSearch
	}
	older, rotated := sizeOf(path + ".1")
	size, _ := sizeOf(path)
	start := max(older+size-most, 0)
	text := readPart(path+".1", start, max(older-start, 0)) + readPart(path, max(start-older, 0), min(size, most))
	if start > 0 {
		_, text, _ = strings.Cut(text, "\n")
	}
	unended := len(text) - strings.LastIndexByte(text, '\n') - 1
	if c.Offset, c.Rotated = size, rotated; options.Follow && int64(unended) <= size {
		c.Offset, text = size-int64(unended), text[:len(text)-unended]
	}
	return text
}

// readOn returns the whole lines that are new. A rotation replaces the older file and then empties the present one.
func (c *logCursor) readOn(path string) (text string) {
	older, rotated := sizeOf(path + ".1")
	if size, _ := sizeOf(path); rotated != c.Rotated && size >= older && older > 0 && readPart(path, 0, 256) == readPart(path+".1", 0, 256) {
		return "" // it has yet to be emptied
	} else if rotated != c.Rotated {
		if text = c.readLines(path + ".1"); text != "" && c.Offset < older {
			return text
		}
		c.Offset, c.Rotated = 0, rotated
	} else if size < c.Offset {
		c.Offset = 0
	}
	return text + c.readLines(path)
}

func (c *logCursor) readLines(path string) string {
	text := readPart(path, c.Offset, maxRead)
	if end := strings.LastIndexByte(text, '\n'); end >= 0 || len(text) < maxRead {
		text = text[:end+1]
	}
	c.Offset += int64(len(text))
	return text
}

// parse gives a line with no time of its own that of the line before. While following, it is no earlier than the file's last write.
func (c *logCursor) parse(text string, of api.LogLine, r logRequest) (lines []api.LogLine) {
	if r.Cursors != nil && text != "" && of.Time.Sub(c.Time) > time.Second {
		c.Time, c.Level = of.Time, ""
	}
	matches := conf.Search(r.Match)
	for whole := range strings.Lines(text) {
		line := of
		line.Text = strings.TrimRight(whole, "\r\n")
		if at, level, rest, ok := cutPrefix(line.Text); ok {
			c.Time, c.Level, line.Text = at.UTC(), level, rest
		} else if c.Time.IsZero() {
			c.Time = firstTime(text, of.Time)
		}
		if line.Time, line.Level = c.Time, c.Level; line.Text == "" || !matches(whole) {
			continue
		}
		if len(line.Text) > maxLine {
			line.Text = strings.ToValidUTF8(line.Text[:maxLine], "") + "…"
		}
		lines = append(lines, line)
	}
	return lines
}

func firstTime(text string, otherwise time.Time) time.Time {
	for line := range strings.Lines(text) {
		if at, _, _, ok := cutPrefix(line); ok {
			return at.UTC()
		}
	}
	return otherwise
}

// cutPrefix takes the time and the level off a line that a worker's logger wrote.
func cutPrefix(line string) (at time.Time, level, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(line, "time="); !ok {
		return at, "", "", false
	}
	stamp, rest, ok := strings.Cut(rest, " level=")
	level, rest, _ = strings.Cut(rest, " ")
	at, err := time.Parse(time.RFC3339, stamp)
	return at, level, rest, ok && err == nil
}
