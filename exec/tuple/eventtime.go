package tuple

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"
)

// maxEventSeconds keeps event times, and windows round them, well inside what nanoseconds in an int64 can hold.
const maxEventSeconds = 7e9

// EventTime reads a time, RFC 3339 text or Unix seconds, as Unix nanoseconds.
func (v Value) EventTime() (int64, error) {
	at, ok := v.Time()
	if seconds := at.Unix(); ok && seconds <= maxEventSeconds && seconds >= -maxEventSeconds {
		return at.UnixNano(), nil
	} else if whole, isWhole := v.Int(); isWhole {
		at, ok = time.Unix(min(max(whole, -2*maxEventSeconds), 2*maxEventSeconds), 0), true
	} else if seconds, isNumber := v.Float(); isNumber {
		at, ok = fromSeconds(seconds)
	} else if text, isText := v.Text(); isText {
		at, ok = parseEventTime(text)
	}
	switch seconds := at.Unix(); {
	case !ok:
		return 0, fmt.Errorf("%.40q is not a time, RFC 3339 text with a zone, or Unix seconds", v.String())
	case seconds > maxEventSeconds || seconds < -maxEventSeconds:
		return 0, fmt.Errorf("%.40q is not between the years 1749 and 2191; a number must be in seconds, not milliseconds", v.String())
	}
	return at.UnixNano(), nil
}

// fromSeconds rounds to the microsecond, which is all that a float can say of a present time.
func fromSeconds(seconds float64) (time.Time, bool) {
	bounded := min(max(seconds, -2*maxEventSeconds), 2*maxEventSeconds)
	return time.UnixMicro(int64(math.Round(bounded * 1e6))), !math.IsNaN(seconds)
}

func parseEventTime(text string) (time.Time, bool) {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, true
	}
	text = strings.TrimSpace(text)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		return fromSeconds(seconds)
	}
	// RFC 3339 also allows small letters, and a space for the T.
	at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	return at, err == nil
}

// FieldOf returns a view of one value of an encoded tuple, which is good until those bytes change.
func FieldOf(encoded []byte, index int) Value {
	return Tuple{encoded: unsafe.String(unsafe.SliceData(encoded), len(encoded))}.At(index)
}
