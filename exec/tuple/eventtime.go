package tuple

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple/instant"
)

// maxEventSeconds keeps event times, and windows round them, well inside what nanoseconds in an int64 can hold.
const maxEventSeconds = 7e9

// EventTime returns, in Unix nanoseconds, a time, text that names a time with its zone, or a number since the Unix epoch.
// A number is seconds unless it is too large for that, and then its size gives its unit.
func (v Value) EventTime() (int64, error) {
	if seconds, nanos, ok := v.Unix(); ok && seconds <= maxEventSeconds && seconds >= -maxEventSeconds {
		return seconds*int64(time.Second) + nanos, nil
	}
	at, ok := v.Time()
	if !ok {
		var err error
		if at, err = v.readEventTime(); err != nil {
			return 0, err
		}
	}
	if !IsEventTime(at) {
		return 0, fmt.Errorf("%.40q is not between the years 1749 and 2191", strings.Trim(v.String(), `"`))
	}
	return at.UnixNano(), nil
}

// IsEventTime reports whether a time is within the range of those.
func IsEventTime(at time.Time) bool {
	return at.Unix() <= maxEventSeconds && at.Unix() >= -maxEventSeconds
}

func (v Value) readEventTime() (time.Time, error) {
	if seconds, ok := v.Int(); ok && seconds <= maxEventSeconds && seconds >= -maxEventSeconds {
		return time.Unix(seconds, 0), nil
	}
	text, isText := v.Text()
	if note := v.Note(); note.Kind() == Time && v.IsUntyped() {
		return first(note.Time()), nil
	}
	number, isNumber, err := v.number()
	if isNumber && err != nil {
		return time.Time{}, err
	} else if isNumber {
		if v.Kind() == Float { // which can say no more than microseconds of a present time
			number = number.Round(6)
		}
		return epochTime(number, isText)
	}
	at, err := new(instant.Parser).Parse(text)
	if errors.Is(err, instant.ErrNotTime) {
		err = fmt.Errorf("%.40q is not a time, RFC 3339 text with a zone, or a number since the Unix epoch", v.String())
	}
	return at, err
}

func epochTime(number Decimal, isText bool) (time.Time, error) {
	digits := number.String()
	whole, _, _ := strings.Cut(digits, ".")
	if isText && len(digits) == len("20060102") {
		if _, err := time.Parse("20060102", digits); err == nil {
			return time.Time{}, fmt.Errorf("%q may be a date or Unix seconds; give it the type `time 20060102` or `time s`", digits)
		}
	}
	if seconds, err := strconv.ParseInt(whole, 10, 64); err == nil && seconds <= maxEventSeconds && seconds >= -maxEventSeconds {
		return instant.FromEpoch(digits, time.Second)
	}
	return instant.FromEpoch(digits, 0)
}

// FieldOf returns a view of one value of an encoded tuple, which is good until those bytes change.
func FieldOf(encoded []byte, index int) Value {
	return Tuple{encoded: view.String(encoded)}.At(index)
}
