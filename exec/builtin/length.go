package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/window"
)

// length is a time, some months or some tuples.
type length struct {
	time           time.Duration
	inWeeks        bool
	months, tuples int
}

func readLength(written string) (l length, err error) {
	text := strings.ToLower(strings.ReplaceAll(written, " ", ""))
	if l.tuples, err = strconv.Atoi(cmp.Or(text, "0")); err == nil {
		return l, nil
	}
	hours := time.Duration(1)
	if months, found := strings.CutSuffix(text, "mo"); found {
		l.months, err = strconv.Atoi(months)
	} else if days, found := strings.CutSuffix(text, "d"); found {
		text, hours = days+"h", 24
	} else if weeks, found := strings.CutSuffix(text, "w"); found {
		text, hours, l.inWeeks = weeks+"h", 7*24, true
	}
	if l.months == 0 {
		l.time, err = time.ParseDuration(text)
	}
	if err != nil || l.time.Abs() > window.MaxSize/hours {
		return length{}, notATime(written)
	}
	l.time, l.tuples = l.time*hours, 0
	return l, nil
}

func notATime(written string) error {
	return fmt.Errorf("%q is not a time with its unit, such as 500ms, 10s, 5m, 2h or 1d, up to ten years", written)
}

func readDuration(written string) (time.Duration, error) {
	l, err := readLength(written)
	if l.months != 0 || l.tuples != 0 {
		return 0, notATime(written)
	}
	return l.time, err
}

func readInterval(ends []string) (from, to time.Duration, _ error) {
	if len(ends) != 2 {
		return 0, 0, errors.New("within is a list of two times, such as [0s, 15m] for a right tuple up to 15 minutes after the left")
	}
	from, fromErr := readDuration(ends[0])
	to, toErr := readDuration(ends[1])
	return from, to, cmp.Or(fromErr, toErr)
}

// length reads a setting, which is 0 if it is unset or wrong.
func (d *declaration) length(settings flux.Value, name string) length {
	value := settings.Get(name)
	l, err := readLength(value.Text())
	if err != nil || l.time < 0 {
		d.refuseLength(value, name)
		return length{}
	}
	return l
}

func (d *declaration) refuseLength(value flux.Value, name string) {
	value.Errorf("%s %q: the %s %v", d.Kind, d.ID, name, notATime(value.Text()))
}

func (d *declaration) duration(name string) time.Duration { return d.durationIn(d.With, name) }

func (d *declaration) durationIn(settings flux.Value, name string) time.Duration {
	l := d.length(settings, name)
	if l.months != 0 || l.tuples != 0 {
		d.refuseLength(settings.Get(name), name)
	}
	return l.time
}
