package datum

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/exec/tuple"
)

// mostCompiled bounds the patterns and the templates that are kept, since one may come from a row.
const mostCompiled = 1000

// compiled keeps what texts have been compiled to, for all tasks.
type compiled[K comparable, V any] struct {
	kept   sync.Map
	stored atomic.Int32
}

func (c *compiled[K, V]) load(key K) (V, bool) {
	kept, _ := c.kept.Load(key)
	value, ok := kept.(V)
	return value, ok
}

// store takes a key that shares no memory with a row.
func (c *compiled[K, V]) store(key K, value V) {
	if c.stored.Add(1)%mostCompiled == 0 {
		c.kept.Clear()
	}
	c.kept.Store(key, value)
}

type patternKey struct{ text, flags string }

var patterns compiled[patternKey, *regexp.Regexp]

// likeFlag marks the pattern of a LIKE.
const likeFlag = "%"

// PostgreSQL writes a word's edge in these ways.
var wordEdges = strings.NewReplacer(`\\`, `\\`, `\y`, `\b`, `\Y`, `\B`, `\m`, `\b`, `\M`, `\b`, `\Z`, `\z`)

// pattern finds the leftmost longest match, as PostgreSQL does unless the pattern has a lazy quantifier.
func pattern(text, flags string) *regexp.Regexp {
	if kept, ok := patterns.load(patternKey{text, flags}); ok {
		return kept
	}
	source, options := wordEdges.Replace(text), "(?s)"
	if strings.Contains(flags, likeFlag) {
		source = fromLike(text)
	}
	for _, flag := range flags {
		option, known := map[rune]string{'i': "(?i)", 'c': "(?-i)", 'n': "(?m-s)", 'm': "(?m-s)", 's': "(?s-m)", 'g': "", '%': ""}[flag]
		if options += option; !known {
			Fail("invalid regular expression option: %q", flag)
		}
	}
	p := must(regexp.Compile(options + source))
	if !isLazy.MatchString(source) {
		p.Longest()
	}
	patterns.store(patternKey{strings.Clone(text), strings.Clone(flags)}, p)
	return p
}

var isLazy = regexp.MustCompile(`(^|[^\\])[*+?}]\?`)

func fromLike(like string) string {
	var source strings.Builder
	escaped := false
	for _, r := range like {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, r):
			source.WriteString(regexp.QuoteMeta(string(r)))
		case r == '%':
			source.WriteString(".*")
		case r == '_':
			source.WriteString(".")
		}
		escaped = !escaped && r == '\\'
	}
	if escaped {
		Fail("LIKE pattern must not end with escape character")
	}
	return "^" + source.String() + "$"
}

func matching(flags string, wanted bool) Function {
	return Function{"tt", Bool, func(a []Datum) Datum { return OfBool(pattern(a[1].text, flags).MatchString(a[0].text) == wanted) }}
}

// groups returns those of the first match, or the whole match if the pattern has none.
func groups(text string, p *regexp.Regexp) (found []Datum) {
	at := p.FindStringSubmatchIndex(text)
	for at = at[min(2, max(len(at)-2, 0)):]; len(at) > 0; at = at[2:] {
		if found = append(found, Datum{}); at[0] >= 0 {
			found[len(found)-1] = OfText(text[at[0]:at[1]])
		}
	}
	return found
}

func firstGroup(text, source string) Datum {
	return optional(groups(text, pattern(source, "")), 0, Datum{})
}

var backReference = regexp.MustCompile(`\\[1-9&\\]|\$`)

func replaceMatches(a []Datum) Datum {
	text, flags := a[0].text, optional(a, 3, OfText("")).text
	p, most := pattern(a[1].text, flags), 1
	if strings.Contains(flags, "g") {
		most = -1
	}
	template := backReference.ReplaceAllStringFunc(a[2].text, func(found string) string {
		if plain, ok := map[string]string{"$": "$$", `\&`: "${0}", `\\`: `\`}[found]; ok {
			return plain
		}
		return "${" + found[1:] + "}"
	})
	var result []byte
	done := 0
	for _, at := range p.FindAllStringSubmatchIndex(text, most) {
		if result, done = p.ExpandString(append(result, text[done:at[0]]...), template, text, at), at[1]; len(result) > tuple.MaxSize {
			panic(Failure{tuple.ErrTooLarge})
		}
	}
	return OfText(string(result) + text[done:])
}

func flagged(a []Datum) *regexp.Regexp { return pattern(a[1].text, optional(a, 2, OfText("")).text) }

var patternFunctions = map[string]Function{
	"~": matching("", true), "~*": matching("i", true), "!~": matching("", false), "!~*": matching("i", false),
	"~~": matching(likeFlag, true), "~~*": matching(likeFlag+"i", true), "!~~": matching(likeFlag, false), "!~~*": matching(likeFlag+"i", false),
	"regexp_like":           {"tt|t", Bool, func(a []Datum) Datum { return OfBool(flagged(a).MatchString(a[0].text)) }},
	"regexp_count":          {"tt", Int, func(a []Datum) Datum { return OfInt(len(flagged(a).FindAllStringIndex(a[0].text, -1))) }},
	"regexp_replace":        {"ttt|t", Text, replaceMatches},
	"regexp_split_to_array": {"tt|t", Array, func(a []Datum) Datum { return OfAny(flagged(a).Split(a[0].text, -1)) }},
	"regexp_substr": {"tt", Text, func(a []Datum) Datum {
		if at := flagged(a).FindStringIndex(a[0].text); at != nil {
			return OfText(a[0].text[at[0]:at[1]])
		}
		return Datum{}
	}},
	"regexp_match": {"tt|t", Array, func(a []Datum) Datum {
		if found := groups(a[0].text, flagged(a)); found != nil {
			return arrayOf(found)
		}
		return Datum{}
	}},
}
