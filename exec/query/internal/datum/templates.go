package datum

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	templatePart = regexp.MustCompile(`"[^"]*"|(?i:(FM)?(YYYY|IYYY|YY|MONTH|MON|MM|MI|MS|DDD|DD|DAY|DY|HH24|HH12|HH|SS|US|IW|AM|PM|Q))`)
	layouts      = map[string]string{"YYYY": "2006", "YY": "06", "MONTH": "January", "MON": "Jan", "MM": "01", "MI": "04", "DDD": "002", "DD": "02", "DAY": "Monday", "DY": "Mon",
		"HH24": "15", "HH12": "03", "HH": "03", "SS": "05", "AM": "PM", "PM": "PM", "MS": ".000", "US": ".000000"}
	templates compiled[string, []piece]
)

// piece appends one part of a template of to_char.
type piece func(text []byte, t time.Time) []byte

func toChar(a []Datum) Datum {
	pieces, ok := templates.load(a[1].text)
	if !ok {
		template := strings.Clone(a[1].text)
		pieces = piecesOf(template)
		templates.store(template, pieces)
	}
	text, t := make([]byte, 0, len(a[1].text)+8), a[0].Time()
	for _, p := range pieces {
		text = p(text, t)
	}
	return OfText(string(text))
}

func piecesOf(template string) (pieces []piece) {
	literal := func(written string) {
		if written != "" {
			pieces = append(pieces, func(text []byte, _ time.Time) []byte { return append(text, written...) })
		}
	}
	done := 0
	for _, at := range templatePart.FindAllStringIndex(template, -1) {
		literal(template[done:at[0]])
		if written := template[at[0]:at[1]]; written[0] == '"' {
			literal(strings.Trim(written, `"`))
		} else {
			pieces = append(pieces, pieceOf(written))
		}
		done = at[1]
	}
	literal(template[done:])
	return pieces
}

// pieceOf gives a name the letter case that its pattern is written in. FM leaves out padding.
func pieceOf(written string) piece {
	part, bare := strings.CutPrefix(strings.ToUpper(written), "FM")
	layout, field := layouts[part], timeFields[map[string]string{"IYYY": "isoyear", "IW": "week", "Q": "quarter"}[part]]
	written = written[len(written)-len(part):]
	return func(text []byte, t time.Time) []byte {
		from := len(text)
		if field != nil {
			text = fmt.Appendf(text, "%0*d", len(part), field(t))
		} else {
			text = t.AppendFormat(text, layout)
		}
		value := bytes.TrimPrefix(text[from:], []byte("."))
		switch {
		case value[0] <= '9':
			for bare && len(value) > 1 && value[0] == '0' {
				value = value[1:]
			}
		case written == part:
			value = bytes.ToUpper(value)
		case written == strings.ToLower(part):
			value = bytes.ToLower(value)
		}
		if !bare && (part == "MONTH" || part == "DAY") {
			return fmt.Appendf(text[:from], "%-9s", string(value))
		}
		return append(text[:from], value...)
	}
}
