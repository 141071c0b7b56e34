package parse

import (
	"errors"
	"time"

	"github.com/gale/gale/exec/tuple/instant"
)

// clock reads the times of one format's records.
type clock struct {
	zone   *time.Location
	origin origin
	// first is the first local time of the record under way.
	first localTime
}

// localTime is a time that named no zone. Second is set if it came twice, as clocks went back.
type localTime struct{ first, second time.Time }

// timed is a Format that may meet local times.
type timed interface {
	located
	// localTime returns the first local time of the last text.
	localTime() localTime
	// hasTimes reports whether it reads any times, which may lack a zone or a year.
	hasTimes() bool
	localZone() *time.Location
}

func (c *clock) read(parser *instant.Parser, text string) (time.Time, error) {
	parser.Zone, parser.Written = c.zone, c.origin.writtenAt()
	at, err := parser.Parse(text)
	repeated, isRepeated := errors.AsType[*instant.Repeated](err)
	if !isRepeated {
		if err == nil && c.first.first.IsZero() && at.Location() == c.zone {
			c.first.first = at
		}
		return at, err
	}
	if c.first.first.IsZero() {
		c.first = localTime{repeated.First, repeated.Second}
	}
	// While the hour is passing for the first time, nothing can be from the second.
	soon := time.Now().Add(time.Minute)
	if c.origin.instant == repeated.Second.Unix() {
		return repeated.Second, nil
	} else if c.origin.instant == repeated.First.Unix() || repeated.First.Before(soon) && soon.Before(repeated.Second) {
		return repeated.First, nil
	}
	return at, err
}

func (c *clock) localZone() *time.Location { return c.zone }
func (c *clock) localTime() localTime      { return c.first }
func (c *clock) from(o origin)             { c.origin = o }
