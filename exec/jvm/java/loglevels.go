package java

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// LogLevels is the value of conf.LogLevelsKnob, by logger. Its text is as in "com.example=DEBUG,ROOT=WARN@1800000000".
type LogLevels map[string]LogLevel

// LogLevel holds until a Unix time, or for 0 until it is removed.
type LogLevel struct {
	Level string
	Until int64
}

var (
	levelNames = []string{"ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}
	loggerName = regexp.MustCompile(`^[^\s=,]+$`)
)

// ParseLogLevels returns those that hold at a time, and an error for the first that it has left out as wrong.
func ParseLogLevels(text string, now time.Time) (levels LogLevels, first error) {
	levels = LogLevels{}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		logger, level, _ := strings.Cut(item, "=")
		level, end, timed := strings.Cut(level, "@")
		until, err := strconv.ParseInt(end, 10, 64)
		if timed && err != nil {
			err = fmt.Errorf("the level of %q ends at %q, which is no Unix time", logger, end)
		} else if err = nil; !timed || until > now.Unix() {
			err = levels.set(logger, level, until)
		}
		if first == nil {
			first = err
		}
	}
	return levels, first
}

// Change gives a logger a level for some seconds, or for good if they are 0. An empty level removes it.
func (l LogLevels) Change(logger, level string, seconds int, now time.Time) error {
	switch {
	case level == "":
		delete(l, logger)
		return nil
	case seconds < 0:
		return fmt.Errorf("the time-out of %q is %d seconds, but must be 0 or more", logger, seconds)
	case seconds == 0:
		return l.set(logger, level, 0)
	}
	return l.set(logger, level, now.Unix()+int64(seconds))
}

func (l LogLevels) set(logger, level string, until int64) error {
	if !loggerName.MatchString(logger) {
		return fmt.Errorf("%q is not the name of a logger", logger)
	} else if !slices.Contains(levelNames, strings.ToUpper(level)) {
		return fmt.Errorf("the level of %q is %q, but must be one of %s", logger, level, strings.Join(levelNames, ", "))
	}
	l[logger] = LogLevel{strings.ToUpper(level), until}
	return nil
}

func (l LogLevels) String() string {
	var items []string
	for _, logger := range slices.Sorted(maps.Keys(l)) {
		item := logger + "=" + l[logger].Level
		if l[logger].Until != 0 {
			item += fmt.Sprint("@", l[logger].Until)
		}
		items = append(items, item)
	}
	return strings.Join(items, ",")
}

// Left returns the seconds for which a level still holds, or 0 if it has no end.
func (l LogLevel) Left(now time.Time) int64 { return max(l.Until-now.Unix(), 0) }
