package tuple

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// DecimalMark says what stands before a fraction in some text. The other of point and comma may group thousands.
type DecimalMark uint8

// The marks. A number that fits only one of them is read by that one, whatever is said here.
const (
	// LikelyPoint reads 1.200 as 1.2, and refuses 1,200.
	LikelyPoint DecimalMark = iota
	Point
	Comma
	// EitherMark refuses both.
	EitherMark
)

// ErrNotNumber and ErrAmbiguous are the causes for which ReadNumber fails, besides a number's size.
var (
	ErrNotNumber = errors.New("not a number such as 1234.5")
	ErrAmbiguous = errors.New("ambiguous")
)

// Groups of two before the last are the Indian way.
var (
	withPoint = regexp.MustCompile(`^(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:_\d{3})+)|\d+)(?:\.\d+)?(?:[eE][+-]?\d+)?$`)
	withComma = regexp.MustCompile(`^(?:[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:_\d{3})+)|\d+)(?:,\d+)?(?:[eE][+-]?\d+)?$`)

	// groupers are the signs that can only group digits.
	groupers  = strings.NewReplacer("\u00a0", "_", "\u202f", "_", "\u2009", "_", " ", "_", "'", "_", "’", "_", "\u2212", "-", "_", "?")
	fromPoint = strings.NewReplacer(",", "", "_", "")
	fromComma = strings.NewReplacer(".", "", "_", "", ",", ".")
)

// ReadNumber reads a number as people and spreadsheets write it: with either decimal mark, grouped thousands, full-width digits,
// or a minus that is typographic, follows the number, or is a pair of brackets.
func ReadNumber(text string, mark DecimalMark) (Decimal, error) {
	if d, ok, err := readNumber(text, mark); ok {
		return d, err
	}
	return Decimal{}, fmt.Errorf("%.40q is %w", text, ErrNotNumber)
}

// readNumber allocates nothing for text that is plainly a number, or plainly none.
func readNumber(text string, mark DecimalMark) (d Decimal, isNumber bool, err error) {
	if units, places, ok := shortDecimal(text); ok && (mark <= Point || places != 3) {
		return NewDecimal(units, places), true, nil
	}
	if whole, fraction, _ := strings.Cut(text, ","); len(fraction) != 3 && allDigits(whole) && allDigits(fraction) {
		d, err = ParseDecimal(whole + "." + fraction)
		return d, true, err
	}
	point, comma := numberSpellings(text)
	switch {
	case point == "" && comma == "":
		return d, false, nil
	case point == "" && mark != Comma && !strings.Contains(text, ","): // as an IP address may be
		return d, false, nil
	case point == "" || comma != "" && mark == Comma:
		point = comma
	case comma != "" && comma != point && (mark == EitherMark || mark == LikelyPoint && strings.Contains(text, ",")):
		return d, true, fmt.Errorf("%.40q is %w: %s with a decimal point, and %s with a decimal comma; give `parse` the option decimal_mark", text, ErrAmbiguous, point, comma)
	}
	d, err = ParseDecimal(point)
	return d, true, err
}

// IsAmount reports whether text is a number, with or without a currency or percent sign.
func IsAmount(text string) bool {
	_, isNumber, _ := readNumber(withoutUnit(text), Point)
	return isNumber
}

func withoutUnit(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r == '%' || unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
}

// MarkOf returns the one decimal mark with which text is an amount, or EitherMark if it shows none.
func MarkOf(text string) DecimalMark {
	if !strings.ContainsAny(text, ".,") {
		return EitherMark
	} else if _, places, ok := shortDecimal(text); ok && places != 3 {
		return Point
	}
	switch point, comma := numberSpellings(withoutUnit(text)); {
	case point != "" && comma == "":
		return Point
	case point == "" && comma != "" && strings.Contains(text, ","):
		return Comma
	}
	return EitherMark
}

// numberSpellings returns the plain spelling of text by each mark, or "" where it is no number.
func numberSpellings(text string) (point, comma string) {
	text = strings.TrimSpace(text)
	if isPlainNumber(text) {
		point = text
	} else if text == "" || len(text) > 2*MaxDigits || strings.ContainsFunc(text, rulesOutNumber) {
		return "", ""
	}
	text, sign := groupers.Replace(width.Narrow.String(text)), ""
	for _, ends := range [][2]string{{"-", ""}, {"", "-"}, {"(", ")"}} {
		if len(text) > len(ends[0])+len(ends[1]) && strings.HasPrefix(text, ends[0]) && strings.HasSuffix(text, ends[1]) {
			text, sign = text[len(ends[0]):len(text)-len(ends[1])], "-"
			break
		}
	}
	if sign == "" {
		text = strings.TrimPrefix(text, "+")
	}
	if withPoint.MatchString(text) {
		point = sign + fromPoint.Replace(text)
	}
	if withComma.MatchString(text) {
		comma = sign + fromComma.Replace(text)
	}
	return point, comma
}

func rulesOutNumber(r rune) bool {
	return r < 0x80 && uint(r-'0') > 9 && !strings.ContainsRune(".,' +-()eE", r)
}
