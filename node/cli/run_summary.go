package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/internal/local"
)

func printRunSummary(w io.Writer, name string, s local.Summary, conceal func(string) string) {
	fmt.Fprintf(w, "\n%s ran for %s\n", name, s.Elapsed.Round(time.Millisecond))
	t := newTable(w, "COMPONENT", "TASKS", "EMITTED", "ACKED", "FAILED", "REJECTED", "P50", "P99")
	for _, f := range s.Components {
		t.row(f.ID, f.Tasks, f.Emitted, f.Acked, f.Failed, f.Rejected, roughly(f.Latencies.Quantile(0.5)), roughly(f.Latencies.Quantile(0.99)))
	}
	t.Flush()
	if s.RollBacks > 0 {
		fmt.Fprintf(w, "These counts include what was replayed after %s.\n", counted(s.RollBacks, "rollback"))
	}
	for _, f := range s.Components {
		if f.Revised > 0 {
			fmt.Fprintf(w, "%s emitted %s of earlier rows.\n", conf.Printable(f.ID), counted(int(f.Revised), "revision"))
		}
		if e := f.LastError; e != nil && (conf.HasStack(e.Stack) || strings.Contains(e.Message, "\n")) { // but not a Go panic's stack, which is in the log
			fmt.Fprintf(w, "\nThe last error of %s:\n", conf.Printable(f.ID))
			printIndented(w, conceal(e.Message))
			printIndented(w, conceal(e.Stack))
		} else if f.LastError != nil {
			fmt.Fprintf(w, "\nThe last error of %s: %s\n", conf.Printable(f.ID), abridge(conceal(f.LastError.Message)))
		}
		if f.Note != "" {
			fmt.Fprintf(w, "\n%s: %s\n", conf.Printable(f.ID), abridge(conceal(f.Note)))
		}
	}
	if s.Crashes > 0 {
		fmt.Fprintf(w, "\n%s crashed and started again, so the counts may be a little low.\n", counted(s.Crashes, "worker"))
	}
	printRejections(w, s.Rejections, conceal)
}

// roughly shows two digits of a sampled time, which is as far as it is exact.
func roughly(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	unit := time.Duration(1)
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func printResent(w io.Writer, r rejects.Resent) {
	fmt.Fprintf(w, "%s of %s rejected %s went through", humanize.Comma(int64(r.Done)), humanize.Comma(int64(r.Total)), english.PluralWord(r.Total, "tuple", ""))
	if r.RejectedAgain > 0 {
		fmt.Fprintf(w, ", and %s %s rejected again", humanize.Comma(int64(r.RejectedAgain)), english.PluralWord(r.RejectedAgain, "was", "were"))
	}
	fmt.Fprintln(w, ".")
	for _, reason := range slices.Sorted(maps.Keys(r.Refused)) {
		fmt.Fprintf(w, "  %s kept: %s\n", humanize.Comma(int64(r.Refused[reason])), abridge(reason))
	}
}

func printRejections(w io.Writer, r local.Rejections, conceal func(string) string) {
	if r.Count == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s %s rejected, and kept in %s\n",
		humanize.Comma(int64(r.Count)), english.PluralWord(r.Count, "tuple was", "tuples were"), conf.Printable(r.File))
	for _, t := range r.First {
		fmt.Fprintf(w, "  %s: %s\n    %s\n", conf.Printable(t.Component), abridge(conf.Headline(conceal(t.Cause))), abridge(string(t.Tuple)))
	}
	if more := r.Count - len(r.First); more > 0 {
		fmt.Fprintf(w, "  and %s more\n", humanize.Comma(int64(more)))
	}
}

// abridge keeps both ends of a long text, because the end of a tuple often says where it came from.
func abridge(text string) string {
	const end = 150
	if runes := []rune(text); len(runes) > 2*end {
		text = string(runes[:end]) + " … " + string(runes[len(runes)-end:])
	}
	return conf.Printable(text)
}
