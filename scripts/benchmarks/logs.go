//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

var (
	textLog = dailyHits(logFile("access.log", visit.asText), `format: combined`)
	jsonLog = dailyHits(logFile("access.jsonl", visit.asJSON), `format: json, fields: [time, method, status, bytes], types: {time: time}`)

	logsComparisons = []comparison{
		{figure: rate, ours: textLog.byGale("gale over a log"), against: textLog.byLoop("loop over a log", addingUp(readText)), least: 1.3},
		{figure: rate, ours: jsonLog.byGale("gale over JSON lines"), against: jsonLog.byLoop("loop over JSON lines", addingUp(readJSON)), least: 1.3},
	}
)

// dailyHits counts and sizes the requests that were served, for each day and status.
func dailyHits(input func(*bench) (*inputFile, error), format string) fileJob {
	return fileJob{input: input, bolts: `{id: parse, type: parse, parallelism: 2, with: {` + format + `}},
  {id: served, type: filter, parallelism: 2, with: {where: 'status < 400 && method == "GET"'}},
  {id: sizes, type: map, parallelism: 2, with: {fields: {time: time, status: status, size: "bytes ?? 0"}}},
  {id: daily, type: window, parallelism: 2, with: {size: 1d, time: time, lag: 2m, by: status, fields: {hits: count(), size: sum(size)}}},
  {id: store, type: sql, with: {url: "sqlite:out.db", table: out}}`,
		streams: `{from: lines, to: parse}, {from: parse, to: served}, {from: served, to: sizes}, {from: sizes, to: daily}, {from: daily, to: store}`,
		query:   `SELECT format('%s %d hits', date(start), status), hits FROM out UNION ALL SELECT format('%s %d size', date(start), status), size FROM out`}
}

// hit is what the job needs of a request.
type hit struct {
	Time   time.Time `json:"time"`
	Method string    `json:"method"`
	Status int64     `json:"status"`
	Bytes  int64     `json:"bytes"`
}

type dayAndStatus struct{ day, status int64 }

type dailyTotals map[dayAndStatus]*[2]int64

func (d dailyTotals) add(h *hit) {
	if h.Status >= 400 || h.Method != "GET" {
		return
	}
	key := dayAndStatus{h.Time.Unix() / (24 * 3600), h.Status}
	total := d[key]
	if total == nil {
		total = new([2]int64)
		d[key] = total
	}
	total[0], total[1] = total[0]+1, total[1]+h.Bytes
}

func (d dailyTotals) answer() map[string]int64 {
	all := map[string]int64{}
	for key, total := range d {
		name := fmt.Sprint(time.Unix(key.day*24*3600, 0).UTC().Format(time.DateOnly), " ", key.status)
		all[name+" hits"], all[name+" size"] = total[0], total[1]
	}
	return all
}

// visit is a line of the access log, with its parts as visitPattern has them.
type visit struct {
	hit
	parts []string
}

var visitPattern = regexp.MustCompile(`^(\S+) \S+ (\S+) \[(.*?)\] "(\S+) (\S+) (\S+)" (\d+) (\S+) "(.*?)" "(.*)"`)

const stampLayout = "02/Jan/2006:15:04:05 -0700"

// asText and asJSON return a line, with \x00 in place of its time, and the layout of that.
func (v visit) asText() (line, layout string) {
	return strings.Replace(v.parts[0], v.parts[3], "\x00", 1), stampLayout
}

func (v visit) asJSON() (line, layout string) {
	quoted := func(part int) []byte {
		text, _ := json.Marshal(strings.ToValidUTF8(v.parts[part], "?")) // valid text always encodes
		return text
	}
	return fmt.Sprintf(`{"client":%s,"user":%s,"time":"%c","method":%s,"path":%s,"protocol":%s,"status":%d,"bytes":%s,"referrer":%s,"agent":%s}`,
		quoted(1), quoted(2), 0, quoted(4), quoted(5), quoted(6), v.Status, strings.Replace(v.parts[8], "-", "null", 1), quoted(9), quoted(10)), time.RFC3339
}

// logFile repeats the access log, each time later than the last, with 400,000 lines for each second of a round.
func logFile(name string, form func(visit) (line, layout string)) func(*bench) (*inputFile, error) {
	return func(b *bench) (*inputFile, error) {
		return b.once(name, func(w *bufio.Writer, f *inputFile) error {
			visits, err := readVisits()
			if err != nil {
				return err
			}
			var lines []string
			var layout string
			for _, v := range visits {
				line, stamps := form(v)
				lines, layout = append(lines, line+"\n"), stamps
			}
			totals, period := dailyTotals{}, visits[len(visits)-1].Time.Sub(visits[0].Time)+time.Minute
			for copies := 1 + b.seconds*400_000/len(visits); copies > 0; copies-- {
				for i, v := range visits {
					v.Time = v.Time.Add(-time.Duration(copies) * period)
					totals.add(&v.hit)
					_, _ = w.WriteString(strings.Replace(lines[i], "\x00", v.Time.Format(layout), 1)) // Flush reports any error
				}
				f.lines += len(visits)
			}
			f.answer = totals.answer()
			return nil
		})
	}
}

func readVisits() (visits []visit, _ error) {
	lines, err := accessLog()
	for _, line := range lines {
		if v := (visit{parts: visitPattern.FindStringSubmatch(line)}); v.parts != nil {
			v.Time, _ = time.Parse(stampLayout, v.parts[3]) // accessLog has passed it
			v.Status, _ = strconv.ParseInt(v.parts[7], 10, 64)
			v.Bytes, _ = strconv.ParseInt(v.parts[8], 10, 64) // a dash is 0
			v.Method = v.parts[4]
			visits = append(visits, v)
		}
	}
	if err == nil && len(visits) == 0 {
		err = errors.New("no line of the access log has a request, a referrer and an agent")
	}
	return visits, err
}

func addingUp(newReader func() func([]byte, *hit) error) func() (func([]byte) error, func() map[string]int64) {
	return func() (func([]byte) error, func() map[string]int64) {
		totals, read, h := dailyTotals{}, newReader(), new(hit)
		return func(line []byte) error {
			*h = hit{}
			err := read(line, h)
			totals.add(h)
			return err
		}, totals.answer
	}
}

func readJSON() func([]byte, *hit) error {
	return func(line []byte, h *hit) error { return json.Unmarshal(line, h) }
}

// readText reads no further than the size, allocates nothing, and parses a date only when the hour has changed.
func readText() func([]byte, *hit) error {
	const minutesAt, zoneAt = len("02/Jan/2006:15:"), len("02/Jan/2006:15:04:05")
	var lastHour string
	var hour time.Time
	return func(line []byte, h *hit) (err error) {
		_, rest, _ := bytes.Cut(line, []byte("["))
		stamp, rest, _ := bytes.Cut(rest, []byte(`] "`))
		request, rest, _ := bytes.Cut(rest, []byte(`" `))
		status, rest, _ := bytes.Cut(rest, []byte(" "))
		size, _, found := bytes.Cut(rest, []byte(" "))
		if !found || len(stamp) != len(stampLayout) {
			return fmt.Errorf("%q is no line of an access log", line)
		}
		if string(stamp[:minutesAt]) != lastHour {
			lastHour = string(stamp[:minutesAt])
			hour, err = time.Parse(stampLayout, lastHour+"00:00"+string(stamp[zoneAt:]))
		}
		h.Time = hour.Add(time.Duration(digits(stamp[minutesAt:][:2])*60+digits(stamp[minutesAt+3:][:2])) * time.Second)
		if h.Status, h.Bytes = digits(status), digits(size); bytes.HasPrefix(request, []byte("GET ")) {
			h.Method = "GET"
		}
		return err
	}
}

// digits reads a dash as 0.
func digits(text []byte) (n int64) {
	for _, c := range text {
		if c != '-' {
			n = 10*n + int64(c-'0')
		}
	}
	return n
}
