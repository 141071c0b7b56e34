package flux

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gale/gale/conf"
)

// MaxFileSize is the most bytes that a topology or properties file may have.
const MaxFileSize = 1 << 20

// NewSource finds what each placeholder in a topology file stands for: ${ENV-X} in the environment,
// and any other in the properties file filter, which may be "".
func NewSource(file, filter string, lookupEnv func(string) (string, bool)) (conf.Source, error) {
	props := properties.NewProperties()
	if filter != "" {
		text, err := ReadText(filter)
		if err != nil {
			return conf.Source{}, err
		}
		loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
		if props, err = loader.LoadBytes([]byte(text)); err != nil {
			return conf.Source{}, fmt.Errorf("%s: %w", filter, err)
		}
	}
	d, _ := parse(file, func(name string) (string, error) {
		if variable, ok := strings.CutPrefix(name, "ENV-"); ok {
			if value, ok := lookupEnv(variable); ok {
				return value, nil
			}
			return "", fmt.Errorf("the environment variable %s is not set", variable)
		}
		if value, ok := props.Get(name); ok {
			return value, nil
		}
		if filter == "" {
			return "", fmt.Errorf("give its value with --filter FILE, or write ${ENV-%s} for an environment variable", name)
		}
		return "", fmt.Errorf("%s has no such property; %s", filter, conf.Suggest(name, props.Keys()))
	})
	return conf.Source{File: file, Values: d.values}, d.err()
}

// ReadText returns a file's text with LF line ends, from UTF-8 or, after a byte order mark, UTF-16.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(text) > MaxFileSize {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxFileSize>>20)
	}
	unified := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	for i, line := range strings.Split(unified, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", path, i+1)
		}
	}
	return unified, nil
}

// Before parsing, each placeholder becomes a number between two noncharacters, which YAML reads as plain
// text anywhere. Values go in after parsing, so that none can change the file's structure.
const markStart, markEnd = "\uFDD0", "\uFDD1"

var (
	placeholderPattern = regexp.MustCompile(`\$?\$\{[^{}\s]+\}`)
	markPattern        = regexp.MustCompile(markStart + `\d+` + markEnd)
)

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
	return d.unmark(text, func(placeholder string) string {
		if strings.HasPrefix(placeholder, "$$") {
			return placeholder[1:]
		}
		name := placeholder[2 : len(placeholder)-1]
		value, err := d.lookup(name)
		if err != nil {
			d.report(line, "%s: %v", placeholder, err)
		}
		d.values[name] = value
		return value
	})
}

// Conceal puts the placeholders back in a message that may quote their values.
// It leaves values of under four bytes, which hide nothing and occur in any text.
func Conceal(message string, values map[string]string) string {
	longestFirst := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(len(values[b])-len(values[a]), cmp.Compare(a, b))
	})
	var pairs []string
	for _, name := range longestFirst {
		if value := values[name]; len(value) >= 4 {
			quoted, placeholder := strconv.Quote(value), "${"+name+"}"
			pairs = append(pairs, placeholder, placeholder, quoted[1:len(quoted)-1], placeholder, value, placeholder)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
