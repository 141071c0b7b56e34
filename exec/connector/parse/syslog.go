package parse

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

var (
	syslogFields = []string{"time", "host", "app", "pid", "message", "facility", "severity", "msgid", "data"}
	rfc5424      = regexp.MustCompile(`(?s)^<(\d{1,3})>1 (\S+) (\S+) (\S+) (\S+) (\S+) (-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?: (.*))?$`)
	// Daemons write this to files, with no priority, and with either kind of time.
	rfc3164 = regexp.MustCompile(`(?s)^(?:<(\d{1,3})>)?([A-Za-z]{3} +\d{1,2} \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\S+) (\S+) (?:([^\s:\[]+)(?:\[([^\]]*)\])?:(?: |$))?(.*)$`)
)

// Syslog returns the format of RFC 5424, RFC 3164 and the files that syslog daemons write, with some of
// its fields, or all if none is named. A time with no zone is in the one given.
func Syslog(zone *time.Location, fields ...string) (Format, error) {
	for _, field := range fields {
		if !slices.Contains(syslogFields, field) {
			return nil, errors.New(conf.NoSuchField("syslog", field, syslogFields))
		}
	}
	if len(fields) == 0 {
		fields = syslogFields
	}
	return syslog{zone, fields}, nil
}

type syslog struct {
	zone   *time.Location
	fields []string
}

func (s syslog) Fields() []string { return s.fields }

func (s syslog) Parse(text string, row *tuple.Row) (err error) {
	values := map[string]any{}
	var head []string
	m := rfc5424.FindStringSubmatch(text)
	if m != nil {
		head = []string{"host", "app", "pid", "msgid", "data"}
	} else if m = rfc3164.FindStringSubmatch(text); m != nil {
		head = []string{"host", "app", "pid"}
	} else {
		return errors.New("not a syslog line: it needs a time, a host and a message")
	}
	for i, name := range head {
		if value := m[3+i]; value != "" && value != "-" {
			values[name] = value
		}
	}
	values["message"] = strings.TrimPrefix(m[len(m)-1], "\uFEFF")
	if priority, err := strconv.Atoi(m[1]); err == nil {
		values["facility"], values["severity"] = priority/8, priority%8
	}
	if m[2] != "-" {
		if values["time"], err = syslogTime(m[2], time.Now().In(s.zone)); err != nil {
			return err
		}
	}
	for _, field := range s.fields {
		row.Any(values[field])
	}
	return nil
}

// syslogTime gives a time with no year the latest one that puts it at most two days after now.
func syslogTime(stamp string, now time.Time) (time.Time, error) {
	if stamp[0] <= '9' {
		return timeOf(stamp, "", now.Location())
	}
	for year := now.Year() + 1; year >= now.Year()-8; year-- { // as far as the last 29 February
		at, err := time.ParseInLocation("2006 "+time.Stamp, fmt.Sprint(year, " ", stamp), now.Location())
		if err == nil && at.Sub(now) <= 48*time.Hour {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time", stamp)
}
