package flux

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gale/gale/conf"
)

// Before parsing, each placeholder becomes a number between two noncharacters, which YAML reads as plain
// text anywhere. Values go in after parsing, so that none can change the file's structure.
const markStart, markEnd = "\uFDD0", "\uFDD1"

var (
	placeholderPattern = regexp.MustCompile(`\$?\$\{[^{}\s]+\}`)
	markPattern        = regexp.MustCompile(markStart + `\d+` + markEnd)
)

// Escape returns text in which nothing is taken for a placeholder.
func Escape(text string) string { return placeholderPattern.ReplaceAllString(text, "$$$0") }

func (d *document) mark(text string) string {
	return placeholderPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		d.placeholders = append(d.placeholders, placeholder)
		return markStart + strconv.Itoa(len(d.placeholders)-1) + markEnd
	})
}

// unmark replaces each mark with what replace makes of the placeholder that it stands for.
func (d *document) unmark(text string, replace func(placeholder string) string) string {
	return markPattern.ReplaceAllStringFunc(text, func(mark string) string {
		i, err := strconv.Atoi(strings.Trim(mark, markStart+markEnd))
		if err != nil || i >= len(d.placeholders) {
			return mark
		}
		return replace(d.placeholders[i])
	})
}

// asWritten returns marked text as the file has it.
func (d *document) asWritten(text string) string {
	return d.unmark(text, func(placeholder string) string { return placeholder })
}

func (d *document) substitute(text string, line int) string {
	var done strings.Builder
	from := 0
	for _, at := range markPattern.FindAllStringIndex(text, -1) {
		done.WriteString(text[from:at[0]])
		done.WriteString(d.unmark(text[at[0]:at[1]], func(placeholder string) string {
			if strings.HasPrefix(placeholder, "$$") {
				return placeholder[1:]
			}
			return escapeAt(text[max(0, at[0]-maxURL):at[0]], text[at[1]:min(at[1]+maxURL, len(text))], d.valueOf(placeholder, line))
		}))
		from = at[1]
	}
	return done.String() + text[from:]
}

func (d *document) valueOf(placeholder string, line int) string {
	name := placeholder[2 : len(placeholder)-1]
	value, err := d.lookup(name)
	if err != nil {
		d.report(line, "%s: %v", placeholder, err)
	}
	d.values[name] = value
	return value
}

// maxURL is how far round a placeholder a URL is looked for.
const maxURL = 2048

var hostUnescaper = strings.NewReplacer("%3A", ":", "%5B", "[", "%5D", "]", "%2C", ",")

// escapeAt escapes a value that stands inside a URL. One in the place of the host may have a port, or be several.
func escapeAt(before, after, value string) string {
	scheme, rest, inURL := strings.Cut(before[strings.LastIndexAny(before, " \t\n")+1:], "://")
	next := strings.IndexAny(after, "@/?# ")
	switch inUser := next >= 0 && after[next] == '@'; {
	case !inURL || scheme == "file" || scheme == "sqlite": // those two hold paths
		return value
	case !inUser && !strings.ContainsAny(rest, "/?#"):
		return hostUnescaper.Replace(conf.EscapeInURL(value))
	}
	return conf.EscapeInURL(value)
}
