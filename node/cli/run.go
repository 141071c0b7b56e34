package cli

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/internal/local"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a topology on this machine until its input ends",
		ArgsUsage: topologyUsage,
		Description: "TOPOLOGY is a YAML file, a Go package's folder or a built program.\n" +
			"Ctrl-C finishes the tuples in flight and stops; a second one stops at once.",
		Flags: append(topologyFlags(),
			&cli.StringFlag{Name: "data-dir", Usage: "keep positions and rejected tuples in `FOLDER`, and carry on from those there"}),
		Action: runLocally,
	}
}

func runLocally(c *cli.Context) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	p, err := loadTopology(c, "")
	if err != nil {
		return err
	}
	defer p.Close()

	options := local.Options{DataDir: c.String("data-dir"), Stdout: c.App.Writer, Stderr: c.App.ErrWriter, Signals: signals}
	line := &progressLine{terminal: c.App.ErrWriter}
	if isTerminal(c.App.ErrWriter) {
		options.Progress, options.Stdout, options.Stderr = line.show, line.above(options.Stdout), line.above(options.Stderr)
	}
	summary, err := local.Run(p, options)
	line.erase()
	if summary.Started {
		printRunSummary(c.App.ErrWriter, p.Topology.Name, summary)
	}
	return err
}

func printRunSummary(w io.Writer, name string, s local.Summary) {
	fmt.Fprintf(w, "\n%s ran for %s\n", name, s.Elapsed.Round(time.Millisecond))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "COMPONENT\tTASKS\tEMITTED\tACKED\tFAILED\tREJECTED")
	for _, f := range s.Components {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", conf.Printable(f.ID), f.Tasks, f.Emitted, f.Acked, f.Failed, f.Rejected)
	}
	_ = table.Flush()
	for _, f := range s.Components {
		if f.LastError != nil {
			fmt.Fprintf(w, "\nThe last error of %s: %s\n", conf.Printable(f.ID), abridge(f.LastError.Message))
		}
	}
	printRejections(w, s.Rejections)
}

func printRejections(w io.Writer, r local.Rejections) {
	if r.Count == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s %s rejected, and kept in %s\n",
		humanize.Comma(int64(r.Count)), english.PluralWord(r.Count, "tuple was", "tuples were"), conf.Printable(r.File))
	for _, t := range r.First {
		fmt.Fprintf(w, "  %s: %s\n    %s\n", conf.Printable(t.Component), abridge(t.Cause), abridge(string(t.Tuple)))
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
