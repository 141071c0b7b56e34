package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/internal/record"
	"github.com/gale/gale/exec/tuple"
)

// logical gives a meaning to an int or long, or else to bytes or a fixed.
type logical struct {
	name string
	typ  conf.Type
	// family is shared by those that can be read as each other.
	family string

	fromLong  func(int64) (any, error)
	toLong    func(tuple.Value) (int64, bool)
	fromBytes func(*node, string) (any, error)
	toBytes   func(*node, tuple.Value) ([]byte, bool)
}

var logicals = func() map[string]*logical {
	byName := map[string]*logical{}
	for _, l := range []*logical{
		{name: "date", typ: conf.TimeType, family: "date", fromLong: fromDays, toLong: toDays},
		clock("time-millis", time.Millisecond), clock("time-micros", time.Microsecond),
		timestamp("timestamp-millis", 1e3), timestamp("timestamp-micros", 1e6), timestamp("timestamp-nanos", 1e9),
		timestamp("local-timestamp-millis", 1e3), timestamp("local-timestamp-micros", 1e6), timestamp("local-timestamp-nanos", 1e9),
		{name: "decimal", typ: conf.DecimalType, family: "decimal", fromBytes: fromDecimal, toBytes: toDecimal},
		{name: "big-decimal", typ: conf.DecimalType, family: "decimal", fromBytes: fromBigDecimal, toBytes: toBigDecimal},
		{name: "uuid", typ: conf.TextType, family: "uuid", fromBytes: fromUUID, toBytes: toUUID},
		{name: "duration", typ: conf.MapType, family: "duration", fromBytes: fromDuration, toBytes: toDuration},
	} {
		byName[l.name] = l
	}
	return byName
}()

const secondsADay = 24 * 60 * 60

func fromDays(days int64) (any, error) { return record.Instant(time.Unix(days*secondsADay, 0)) }

func toDays(v tuple.Value) (int64, bool) {
	at, ok := record.Time(v)
	year, month, day := at.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsADay, ok
}

func clock(name string, unit time.Duration) *logical {
	return &logical{name: name, typ: conf.TextType, family: "time",
		fromLong: func(n int64) (any, error) {
			if n < 0 || n >= int64(24*time.Hour/unit) {
				return nil, fmt.Errorf("%d is no time of day", n)
			}
			return record.ClockText(time.Duration(n) * unit), nil
		},
		toLong: func(v tuple.Value) (int64, bool) {
			since, ok := record.Clock(v)
			return int64(since / unit), ok
		},
	}
}

// timestamp reads a local one as untyped text with no zone, since only the user knows which instant that is.
func timestamp(name string, perSecond int64) *logical {
	l, local := &logical{name: name, typ: conf.TimeType, family: "timestamp"}, strings.HasPrefix(name, "local")
	if local {
		l.typ, l.family = conf.UntypedType, "local-timestamp"
	}
	l.fromLong = func(n int64) (any, error) {
		at, err := record.Instant(time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)))
		if local {
			return tuple.Untyped(at.Format("2006-01-02T15:04:05.999999999")), err
		}
		return at, err
	}
	l.toLong = func(v tuple.Value) (int64, bool) {
		at, ok := record.Time(v)
		seconds := at.Unix()
		if _, offset := at.Zone(); local {
			seconds += int64(offset)
		}
		return seconds*perSecond + int64(at.Nanosecond())/(1e9/perSecond), ok && max(seconds, -seconds) < math.MaxInt64/perSecond
	}
	return l
}

func fromDecimal(n *node, raw string) (any, error) { return record.Decimal(raw, int64(n.scale)) }

// toDecimal never rounds.
func toDecimal(n *node, v tuple.Value) ([]byte, bool) {
	d, err := v.Number()
	if err != nil || d.Trim().Places() > n.scale || n.scale > tuple.MaxDigits {
		return nil, false
	}
	unscaled, digits := record.Unscaled(d.Round(n.scale))
	if padding := n.size - len(unscaled); n.kind == fixedKind && padding > 0 {
		unscaled = append(bytes.Repeat([]byte{byte(int8(unscaled[0]) >> 7)}, padding), unscaled...)
	}
	return unscaled, digits <= n.precision
}

func fromBigDecimal(_ *node, raw string) (any, error) {
	in := input{rest: raw}
	unscaled, scale := in.take(in.long()), in.long()
	if in.err != nil || in.rest != "" {
		return nil, errors.New("its bytes are no big-decimal")
	}
	return record.Decimal(unscaled, scale)
}

func toBigDecimal(_ *node, v tuple.Value) ([]byte, bool) {
	d, err := v.Number()
	unscaled, _ := record.Unscaled(d)
	return binary.AppendVarint(appendSized(nil, unscaled), int64(d.Places())), err == nil
}

func fromUUID(_ *node, raw string) (any, error) {
	return fmt.Sprintf("%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]), nil
}

func toUUID(_ *node, v tuple.Value) ([]byte, bool) {
	text, _ := v.Text()
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	return raw, err == nil
}

var durationParts = []string{"months", "days", "milliseconds"}

func fromDuration(_ *node, raw string) (any, error) {
	parts := map[string]any{}
	for i, name := range durationParts {
		parts[name] = int64(binary.LittleEndian.Uint32([]byte(raw[4*i:])))
	}
	return parts, nil
}

func toDuration(_ *node, v tuple.Value) ([]byte, bool) {
	raw := make([]byte, 4*len(durationParts))
	for key, value := range v.Entries() {
		n, fits := record.Uint(value, 32)
		i := slices.Index(durationParts, key.String())
		if i < 0 || !fits {
			return nil, false
		}
		binary.LittleEndian.PutUint32(raw[4*i:], uint32(n))
	}
	return raw, v.Kind() == tuple.Map
}
