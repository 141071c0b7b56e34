package parse

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/bom"
	"github.com/gale/gale/exec/tuple"
	"github.com/gale/gale/exec/tuple/instant"
)

const (
	clockTime = `\d\d?:\d\d:\d\d(?:[.,]\d+)?`
	weekday   = `(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)`
)

var (
	syslogFields = []string{"time", "host", "app", "pid", "message", "facility", "severity", "msgid", "data"}

	// A length comes first where messages were framed for TCP. Files have no priority.
	syslogStart = regexp.MustCompile(`^(?:\d+ )?<(\d{1,3})> ?`)
	rfc5424     = regexp.MustCompile(`(?s)^1 (-|\d{4}-\S+) (\S+) (\S+) (\S+) (\S+) (-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?: (.*))?$`)
	// Routers put a count and a mark before the time, and a year or a zone within it. A zone is told from a host by the colon after it, or by being UTC.
	bsdTime = regexp.MustCompile(`^(?:\d+: )?[*.]?(?:` + weekday + ` )?` +
		`(?:([A-Za-z]{3} +\d\d?)(?: (\d{4}))? (` + clockTime + `)(?: ((?:19|20)\d\d))?|(\d{4}-\d\d-\d\d[T ]` + clockTime + `(?:Z| ?[+-]\d\d:?\d\d)?))` +
		`(?: ([A-Z]{3,4}):| (UTC|GMT)|:)? +`)
	// As journalctl writes times in its mode short-full.
	journalTime = regexp.MustCompile(`^` + weekday + ` (\d{4}-\d\d-\d\d ` + clockTime + ` (?:[A-Z]{3,5}|[+-]\d+)) `)
	// BusyBox and OpenWrt name the priority after the host, and macOS after the program.
	namedPriority = regexp.MustCompile(`^(` + strings.Join(facilities, "|") + `)\.(` + strings.Join(severities, "|") + `|warn) +`)
	bsdTag        = regexp.MustCompile(`^(?:([^\s:\[][^:\[]{0,47})\[(\d+)\](?: <\w+>| \([^)]*\))?: ?|([^\s:\[]+)(?:\[([^\]]*)\])?:(?: |$))`)

	facilities = strings.Fields("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp audit alert clock local0 local1 local2 local3 local4 local5 local6 local7")
	severities = strings.Fields("emerg alert crit err warning notice info debug")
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
	return &syslog{clock: clock{zone: zone}, fields: fields}, nil
}

type syslog struct {
	clock
	fields []string
	times  instant.Parser
}

// syslogMessage has "" or -1 for what is missing.
type syslogMessage struct {
	time, host, app, pid, msgid, data, text string
	priority                                int
}

func (s *syslog) Fields() []string { return s.fields }
func (s *syslog) hasTimes() bool   { return true }

func (s *syslog) types() conf.Types {
	types := conf.Types{}
	for _, field := range s.fields {
		types[field] = cmp.Or(conf.Types{"time": conf.TimeType, "pid": conf.UntypedType, "facility": conf.IntType, "severity": conf.IntType}[field], conf.TextType)
	}
	return types
}

func (s *syslog) Parse(text string, row *tuple.Row) error {
	s.first = localTime{}
	m, err := splitSyslog(text)
	if err != nil {
		return err
	}
	values := map[string]any{"message": bom.Decode(m.text)}
	for name, value := range map[string]string{"host": m.host, "app": m.app, "msgid": m.msgid, "data": m.data} {
		if value != "" && value != "-" {
			values[name] = value
		}
	}
	if m.pid != "" && m.pid != "-" {
		values["pid"] = tuple.Untyped(m.pid)
	}
	if m.priority >= 0 {
		values["facility"], values["severity"] = m.priority/8, m.priority%8
	}
	if m.time != "-" && slices.Contains(s.fields, "time") {
		if values["time"], err = s.read(&s.times, m.time); err != nil {
			return err
		}
	}
	for _, field := range s.fields {
		row.Any(values[field])
	}
	return nil
}

func splitSyslog(text string) (m syslogMessage, _ error) {
	m.priority = -1
	if start := syslogStart.FindStringSubmatch(text); start != nil {
		m.priority, _ = strconv.Atoi(start[1])
		if text = text[len(start[0]):]; m.priority >= 8*len(facilities) {
			return m, fmt.Errorf("not a syslog line: its priority is %d, and the highest is %d", m.priority, 8*len(facilities)-1)
		}
	}
	if parts := rfc5424.FindStringSubmatch(text); parts != nil {
		m.time, m.host, m.app, m.pid, m.msgid, m.data, m.text = parts[1], parts[2], parts[3], parts[4], parts[5], parts[6], parts[7]
		return m, nil
	}
	if stamp := journalTime.FindStringSubmatch(text); stamp != nil {
		m.time = stamp[1]
		m.splitBSD(text[len(stamp[0]):])
		return m, nil
	}
	stamp := bsdTime.FindStringSubmatch(text)
	if stamp == nil && strings.HasPrefix(text, "-- ") && strings.HasSuffix(text, " --") { // journalctl's own remarks
		return m, ErrNoRecord
	} else if stamp == nil {
		return m, errors.New("not a syslog line: it needs a time, a host and a message")
	}
	m.time = strings.Join(strings.Fields(strings.Join([]string{stamp[1], stamp[2] + stamp[4], stamp[3] + stamp[5], stamp[6] + stamp[7]}, " ")), " ")
	m.splitBSD(text[len(stamp[0]):])
	return m, nil
}

// splitBSD takes what follows the time. A program that logs to its own machine names no host.
func (m *syslogMessage) splitBSD(text string) {
	if word, rest, _ := strings.Cut(text, " "); !namedPriority.MatchString(text) && (!strings.HasSuffix(word, ":") || strings.HasSuffix(word, "::")) {
		m.host, text = word, strings.TrimPrefix(strings.TrimLeft(rest, " "), ": ")
	}
	if named := namedPriority.FindStringSubmatch(text); named != nil {
		m.priority = 8*slices.Index(facilities, named[1]) + slices.IndexFunc(severities, func(name string) bool { return strings.HasPrefix(name, named[2]) })
		text = text[len(named[0]):]
	}
	if tag := bsdTag.FindStringSubmatch(text); tag != nil {
		m.app, m.pid, text = tag[1]+tag[3], tag[2]+tag[4], text[len(tag[0]):]
	}
	m.text = text
}
