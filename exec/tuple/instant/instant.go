// Package instant reads text as the instant that it names, or says why it names none. It never guesses.
package instant

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

// ErrNotTime is the cause for text that fits no layout. Any other error is about text that looks like a time.
var ErrNotTime = errors.New("not a time")

// Parser reads times.
type Parser struct {
	// Layout is one of package time's. With none, each spelling that has only one reading is tried.
	Layout string
	// Zone is that of times which name none. With none, those are refused.
	Zone *time.Location
	// Written is about when the text was written. A time with no year gets the latest that puts it at most two days after that.
	// It is now unless set.
	Written time.Time
}

// layouts are tried on text in capitals. They leave out those such as 03/04/2026, which countries read differently.
var layouts = func() (all []string) {
	zones := []string{"Z07:00", "", "Z0700", "Z07", " Z0700", " Z07:00", " MST", " -0700 MST", " GMT-0700", " GMT-07:00", " UTC-07:00"}
	for _, dateAndTime := range []string{
		"2006-01-02T15:04:05", "2006-1-2 15:04:05", "2006-01-02T15:04", "2006-1-2 15:04", "2006/1/2 15:04:05", "2006/1/2 15:04",
		"2.1.2006 15:04:05", "2.1.2006 15:04", "20060102T150405", "02/Jan/2006:15:04:05", "2 Jan 2006 15:04:05", "2 Jan 2006 15:04",
		"2-Jan-2006 15:04:05", "Mon, 2 Jan 2006 15:04:05", "Jan 2 2006 15:04:05", "Jan 2, 2006 15:04:05", "Jan 2, 2006 3:04:05 PM",
		"2006-1-2 3:04:05 PM", "2006-1-2 3:04 PM", "Mon 2006-01-02 15:04:05", "Mon Jan 2 2006 15:04:05", "Mon 2 Jan 2006 3:04:05 PM",
		"January 2, 2006 3:04 PM", "Jan 2, 2006 3:04 PM",
	} {
		for _, zone := range zones {
			all = append(all, dateAndTime+zone)
		}
	}
	return append(all, "2006-1-2", "2006/1/2", "2006.01.02", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "Jan 2 2006",
		"January 2, 2006", time.ANSIC, time.UnixDate, "Mon Jan _2 3:04:05 PM MST 2006", time.RubyDate, time.RFC850, time.RFC822, time.RFC822Z, time.Stamp, time.Stamp+" MST")
}()

var (
	dayOrMonthFirst = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d\d(\d\d)?($|[ T,])`)
	startsWithDate  = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?($|[ Tt])|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?($|[ T,])|\d{8}[Tt]|` +
		`(?i:(\w{3,9},? +)?(\d\d?[ /-])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]+\d))`)
)

// Resembles quickly rules out most text that is no time.
func Resembles(text string) bool {
	return len(text) >= len("1.2.2026") && len(text) <= 64 && startsWithDate.MatchString(strings.TrimSpace(text))
}

// CheckLayout refuses a layout that cannot name an instant.
func CheckLayout(layout string) error {
	sample := time.Date(2031, 11, 23, 0, 0, 0, 0, time.UTC)
	back, err := time.Parse(layout, sample.Format(layout))
	if err != nil || back.Year() != sample.Year() && (back.Month() != sample.Month() || back.Day() != sample.Day()) {
		return fmt.Errorf("the layout %q has no date; write how 2 January 2006 at 15:04:05 would look, as in 02/01/2006 15:04:05", layout)
	}
	return nil
}

// lastFitted has the layout that last fitted text of each shape. It only saves trying the others, since no two read one text differently.
var lastFitted [256]atomic.Int32

// shapeOf hashes text with all digits alike and all capitals alike.
func shapeOf(text string) uint8 {
	var hash uint32
	for _, c := range []byte(text) {
		if c-'0' <= 9 {
			c = '0'
		} else if c-'A' <= 'Z'-'A' {
			c = 'A'
		}
		hash = (hash ^ uint32(c)) * 16777619
	}
	return uint8(hash >> 24)
}

// remarked matches a time with an offset and then a remark, as Java, JavaScript, mail and Go write.
var remarked = regexp.MustCompile(`^(.*(?:[+-]\d\d:?\d\d|Z))(?:\[[\w/+-]+\]| \([^()]+\)| \S+ m=[+-][\d.]+)$`)

func withoutRemark(text string) string {
	if !strings.ContainsAny(text, "[(=") {
		return text
	}
	return remarked.ReplaceAllString(text, "$1")
}

// unzoned marks the times that name no zone. No text has its offset.
var unzoned = time.FixedZone("?", 1)

// Parse returns the instant. For a local time that came twice the error is a *Repeated.
func (p *Parser) Parse(text string) (time.Time, error) {
	text = strings.TrimSpace(text)
	if p.Layout != "" {
		at, err := time.ParseInLocation(p.Layout, text, unzoned)
		if err != nil {
			return at, fmt.Errorf("%.40q is %w with the layout %s", text, ErrNotTime, p.Layout)
		}
		return p.place(at, p.Layout, text)
	}
	if len(text) >= len("2006-01-02T15:04:05Z") && text[10] == 'T' && text[len(text)-1] == 'Z' { // as most programs write
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			return at, nil
		}
	}
	upper := strings.ToUpper(withoutRemark(text))
	hint := &lastFitted[shapeOf(upper)]
	for first, tried := int(hint.Load()), 0; tried < len(layouts); tried++ {
		i := (first + tried) % len(layouts)
		if at, err := time.ParseInLocation(layouts[i], upper, unzoned); err == nil {
			if i != first {
				hint.Store(int32(i))
			}
			return p.place(at, layouts[i], upper)
		} else if tried == 0 && !Resembles(text) && !strings.Contains(text, ":") {
			break
		}
	}
	if dayOrMonthFirst.MatchString(text) {
		return time.Time{}, fmt.Errorf("%.40q may have its day or its month first; give its layout, as in `time 02/01/2006`", text)
	}
	return time.Time{}, fmt.Errorf("%.40q is %w such as 2026-03-31 14:30:00; give its layout, as in `time 02/01/2006`", text, ErrNotTime)
}

// place mends what package time guesses: it gives a zone's unknown name the offset 0, and a time with no year the year 0.
func (p *Parser) place(at time.Time, layout, text string) (time.Time, error) {
	if at.Year() != 0 || strings.Contains(layout, "06") || CheckLayout(layout) != nil {
		return p.inZone(at, layout)
	}
	written := p.Written
	if written.IsZero() {
		written = time.Now()
	}
	for year := written.Year() + 1; year >= written.Year()-28; year-- { // dates and weekdays repeat after that
		dated := at.AddDate(year, 0, 0)
		if dated.Day() != at.Day() || strings.Contains(layout, "Mon") && !strings.Contains(strings.ToUpper(text), strings.ToUpper(dated.Format("Mon"))) {
			continue
		}
		if dated.Sub(written) <= 48*time.Hour {
			return p.inZone(dated, layout)
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is no day of a recent year", text)
}

func (p *Parser) inZone(at time.Time, layout string) (time.Time, error) {
	name, _ := at.Zone()
	switch {
	case strings.Contains(layout, "Z07") || strings.Contains(layout, "-07"):
		return at, nil
	case at.Location() != unzoned:
		return named(at.UTC(), name, p.Zone)
	}
	wall := at.UTC().Add(time.Second)
	if strings.HasSuffix(layout, "Z") || strings.Contains(layout, "UTC") || strings.Contains(layout, "GMT") { // which package time takes for mere text
		return wall, nil
	} else if p.Zone == nil {
		return time.Time{}, fmt.Errorf("%s names no zone; give it the type `time` in `parse`, which has the option timezone", wall.Format(time.DateTime))
	}
	return local(wall, p.Zone)
}
