package datum

import (
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gale/gale/exec/tuple"
)

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// substring returns the characters from one place, counted from 0, up to another.
func substring(s string, from, to int64) string {
	start, at := len(s), int64(0)
	for i := range s {
		if at == max(from, 0) {
			start = i
		}
		if at++; at > to {
			return s[min(start, i):i]
		}
	}
	return s[start:]
}

// clamped keeps sums of positions from overflowing. No text is that long.
func clamped(d Datum) int64 { return min(max(d.n, -1<<40), 1<<40) }

func repeated(s string, times int64) string {
	if s != "" && times > int64(tuple.MaxSize/len(s)) {
		panic(Failure{tuple.ErrTooLarge})
	}
	return strings.Repeat(s, int(max(times, 0)))
}

func padding(left bool) Function {
	return Function{"ti|t", Text, func(a []Datum) Datum {
		text, fill := substring(a[0].text, 0, a[1].n), optional(a, 2, OfText(" ")).text
		lacking := clamped(a[1]) - length(text)
		if fill = substring(repeated(fill, lacking/max(length(fill), 1)+1), 0, lacking); left {
			return OfText(fill + text)
		}
		return OfText(text + fill)
	}}
}

func trimming(trim func(s, characters string) string) Function {
	return Function{"t|t", Text, func(a []Datum) Datum { return OfText(trim(a[0].text, optional(a, 1, OfText(" ")).text)) }}
}

func ofText(f func(string) string) Function {
	return Function{"t", Text, func(a []Datum) Datum { return OfText(f(a[0].text)) }}
}

// joined passes over nulls.
func joined(items []Datum, separator string) Datum {
	var texts []string
	size := 0
	for _, d := range items {
		if text := d.String(); d.Kind != Null {
			if d.Kind == Bool {
				text = text[:1]
			}
			if texts, size = append(texts, text), size+len(text)+len(separator); size > tuple.MaxSize {
				panic(Failure{tuple.ErrTooLarge})
			}
		}
	}
	return OfText(strings.Join(texts, separator))
}

func split(text, separator string) []string {
	if separator == "" {
		return []string{text}
	}
	return strings.Split(text, separator)
}

// splitPart counts from 1, or from the end if n is negative.
func splitPart(text, separator string, n int64) string {
	if n == 0 {
		Fail("field position must not be zero")
	} else if n < 0 {
		n += int64(len(split(text, separator))) + 1
	}
	for found := separator != ""; n > 1; n-- {
		if found {
			_, text, found = strings.Cut(text, separator)
		}
		if !found {
			return ""
		}
	}
	if n < 1 {
		return ""
	} else if separator != "" {
		text, _, _ = strings.Cut(text, separator)
	}
	return text
}

func position(text, part string) Datum {
	before, _, found := strings.Cut(text, part)
	if !found {
		return OfInt(0)
	}
	return OfInt(length(before) + 1)
}

var textFunctions = map[string]Function{
	"||":           {"**", Null, concatenate},
	"concat":       {"??+", Text, func(a []Datum) Datum { return joined(a, "") }},
	"concat_ws":    {"t??+", Text, func(a []Datum) Datum { return joined(a[1:], a[0].text) }},
	"length":       {"t", Int, func(a []Datum) Datum { return OfInt(length(a[0].text)) }},
	"octet_length": {"t", Int, func(a []Datum) Datum { return OfInt(len(a[0].text)) }},
	"lower":        ofText(strings.ToLower), "upper": ofText(strings.ToUpper),
	"btrim": trimming(strings.Trim), "ltrim": trimming(strings.TrimLeft), "rtrim": trimming(strings.TrimRight),
	"lpad": padding(true), "rpad": padding(false),
	"md5":         ofText(func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) }),
	"repeat":      {"ti", Text, func(a []Datum) Datum { return OfText(repeated(a[0].text, a[1].n)) }},
	"starts_with": {"tt", Bool, func(a []Datum) Datum { return OfBool(strings.HasPrefix(a[0].text, a[1].text)) }},
	"strpos":      {"tt", Int, func(a []Datum) Datum { return position(a[0].text, a[1].text) }},
	"position":    {"tt", Int, func(a []Datum) Datum { return position(a[0].text, a[1].text) }}, // the grammar has swapped them
	"reverse": ofText(func(s string) string {
		characters := []rune(s)
		slices.Reverse(characters)
		return string(characters)
	}),
	"initcap": ofText(func(s string) string {
		inWord := false
		return strings.Map(func(r rune) rune {
			if r = unicode.ToLower(r); !inWord {
				r = unicode.ToUpper(r)
			}
			inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
			return r
		}, s)
	}),
	"substring": {"t*|i", Text, func(a []Datum) Datum {
		if a[1].Kind == Text && len(a) == 2 {
			return firstGroup(a[0].text, a[1].text)
		}
		from, count := clamped(a[1].To(Int))-1, clamped(optional(a, 2, OfInt(1<<40)))
		if count < 0 {
			Fail("negative substring length not allowed")
		}
		return OfText(substring(a[0].text, from, from+count))
	}},
	"left": {"ti", Text, func(a []Datum) Datum {
		if a[1].n < 0 {
			return OfText(substring(a[0].text, 0, length(a[0].text)+a[1].n))
		}
		return OfText(substring(a[0].text, 0, a[1].n))
	}},
	"right": {"ti", Text, func(a []Datum) Datum {
		if a[1].n < 0 {
			return OfText(substring(a[0].text, -clamped(a[1]), tuple.MaxSize))
		}
		return OfText(substring(a[0].text, length(a[0].text)-a[1].n, tuple.MaxSize))
	}},
	"replace": {"ttt", Text, func(a []Datum) Datum {
		text, from, to := a[0].text, a[1].text, a[2].text
		if from == "" {
			return OfText(text)
		} else if len(to) > len(from) && strings.Count(text, from)*len(to) > 2*tuple.MaxSize {
			panic(Failure{tuple.ErrTooLarge})
		}
		return OfText(strings.ReplaceAll(text, from, to))
	}},
	"translate": {"ttt", Text, func(a []Datum) Datum {
		from, to := []rune(a[1].text), []rune(a[2].text)
		return OfText(strings.Map(func(r rune) rune {
			if i := slices.Index(from, r); i >= len(to) {
				return -1
			} else if i >= 0 {
				return to[i]
			}
			return r
		}, a[0].text))
	}},
	"split_part": {"tti", Text, func(a []Datum) Datum { return OfText(splitPart(a[0].text, a[1].text, a[2].n)) }},
	"string_to_array": {"tt", Array, func(a []Datum) Datum {
		if a[0].text == "" {
			return OfAny([]string{})
		}
		return OfAny(split(a[0].text, a[1].text))
	}},
}
