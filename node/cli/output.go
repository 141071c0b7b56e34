package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
)

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// show prints a result as JSON if the command was asked to, and otherwise as text.
func show[T any](c *cli.Context, result T, text func(io.Writer, T)) error {
	if !c.Bool("json") {
		text(c.App.Writer, result)
		return nil
	}
	return printJSON(c.App.Writer, result, "  ")
}

func jsonLinesFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print one JSON object a line"}
}

func printJSON(w io.Writer, result any, indent string) error {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(result); err != nil {
		return err
	}
	for _, r := range encoded.String() { // JSON allows some characters that a terminal would act on
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

// table aligns rows, and keeps control characters out of them.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer, headings ...any) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.row(headings...)
	return t
}

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = conf.Printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

// printableLines is conf.Printable for a message that has lines and indents of its own.
func printableLines(message string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(message), "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = conf.Printable(line)
	}
	return strings.Join(lines, "\n")
}

func printWarnings(c *cli.Context, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(c.App.ErrWriter, "gale: warning:", conf.Printable(warning))
	}
}

// printIndented prints a user's text, if there is any, under a heading.
func printIndented(w io.Writer, text string) {
	if text = printableLines(text); text != "" {
		fmt.Fprintln(w, "    "+strings.ReplaceAll(text, "\n", "\n    "))
	}
}

// listed joins components' ids, which may be any text.
func listed(ids []string) string { return conf.Printable(strings.Join(ids, ", ")) }

func counted(n int, noun string) string { return english.Plural(n, noun, "") }
