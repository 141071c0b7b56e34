package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

// clearScreen moves to the top of a terminal, and erases it.
const clearScreen = "\x1b[H\x1b[J"

func topCommand() *cli.Command {
	return &cli.Command{
		Name:      "top",
		Usage:     "show rates, latencies and the bottleneck: of all topologies, of one, or of a component's tasks",
		ArgsUsage: "[NAME] [COMPONENT]",
		Description: "Figures are of the last ten seconds. On a terminal they are redrawn each second.\n" +
			"CAPACITY is the share of time that a bolt's busiest executor works, and HELD BACK the share spent waiting for room downstream.\n" +
			"P50 and P99 are of a spout's whole trees, or of a bolt's calls. TO ACK is a bolt's median time up to its ack.\n" +
			"A ? is a figure of tasks that are not reporting.",
		Flags: clientFlags(jsonFlag(),
			&cli.BoolFlag{Name: "once", Usage: "print once, also on a terminal"},
			&cli.BoolFlag{Name: "sys", Usage: "show gale's own components too"},
			&cli.StringFlag{Name: "window", Value: string(api.AllTime), Usage: fmt.Sprintf("count failures, and all in JSON, over `WINDOW`: one of %s", api.Windows())}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			terminal := c.App.Writer
			if c.Bool("once") || c.Bool("json") || !isTerminal(terminal) {
				return showTop(c, client)
			}
			for ; ; time.Sleep(time.Second) {
				screen := bytes.NewBufferString(clearScreen)
				c.App.Writer = screen
				if err := showTop(c, client); err != nil {
					return err
				} else if _, err := screen.WriteTo(terminal); err != nil {
					return err
				}
			}
		}),
	}
}

func showTop(c *cli.Context, client *api.Client) error {
	view := api.View{Window: api.Window(c.String("window")), System: c.Bool("sys")}
	switch c.NArg() {
	case 0:
		all, err := client.Overviews(c.Context, view)
		if err != nil {
			return err
		}
		return show(c, all, printOverviews)
	case 1:
		figures, err := client.Figures(c.Context, c.Args().First(), view)
		if err != nil {
			return err
		}
		return show(c, figures, printFigures)
	}
	detail, err := client.Component(c.Context, c.Args().First(), c.Args().Get(1), view)
	if err != nil {
		return err
	}
	return show(c, detail, printTasks)
}

func printOverviews(w io.Writer, all []api.Overview) {
	if len(all) == 0 {
		fmt.Fprintln(w, "No topologies running.")
		return
	}
	t := newTable(w, "TOPOLOGY", "STATUS", "WORKERS", "CPU", "MEMORY", "ACKED/S", "FAILED", "REJECTED", "P50", "P99", "LAG", "BOTTLENECK")
	for _, o := range all {
		cpu, memory, bottleneck := 0.0, int64(0), "-"
		for _, worker := range o.Workers {
			cpu, memory = cpu+worker.CPU, memory+worker.Memory
		}
		if o.Bottleneck != nil {
			bottleneck = o.Bottleneck.Component
		}
		live := ifReporting(o.Now)
		t.row(o.Name, o.Status, len(o.Workers), live(percent(cpu)), live(humanize.IBytes(uint64(memory))), live(perSecond(o.Now.Acked)),
			humanize.Comma(o.Failed), humanize.Comma(o.Rejected), live(roughly(o.Now.Latency.P50)), live(roughly(o.Now.Latency.P99)), lagOf(o.Now.Lag), live(bottleneck))
	}
	t.Flush()
	for _, o := range all {
		printLines(w, o.Warnings)
	}
}

func printFigures(w io.Writer, f api.Figures) {
	fmt.Fprintf(w, "%s is %s, %s, submitted %s.\n\n", f.Name, f.Status, f.Guarantee, humanize.Time(f.Submitted))
	t := newTable(w, append([]any{"COMPONENT", "TASKS"}, partHeadings...)...)
	for _, c := range f.Components {
		t.row(append([]any{c.ID, c.Tasks}, partCells(c.Kind, c.Part)...)...)
	}
	t.Flush()
	fmt.Fprintln(w)
	t = newTable(w, "WORKER", "NODE", "PID", "UP", "CPU", "MEMORY")
	for _, worker := range f.Workers {
		if worker.Reporting {
			t.row(worker.ID, worker.Node, worker.PID, worker.Uptime.Round(time.Second), percent(worker.CPU), humanize.IBytes(uint64(worker.Memory)))
		} else {
			t.row(worker.ID, worker.Node, "-", "not reporting", "-", "-")
		}
	}
	t.Flush()
	notes := []string{"", "No bolt is a bottleneck."}
	if b := f.Bottleneck; b != nil {
		notes[1] = fmt.Sprintf("The bottleneck is %q: %s.", b.Component, b.Reason)
	} else if slices.ContainsFunc(f.Components, func(c api.ComponentFigures) bool { return c.Now.Silent }) {
		notes[1] = "The bottleneck is unknown while tasks are not reporting."
	} else if f.Settling {
		notes[1] = "It has run for under ten seconds, so a bottleneck may not show yet."
	}
	if unfit := unfitTasks(f.Components); len(unfit) > 0 {
		notes = append(notes, fmt.Sprintf("Some tasks are not running: %s.", strings.Join(unfit, ", ")))
	}
	if c := f.Commits; c != nil {
		notes = append(notes, fmt.Sprintf("%s commits took %s (p99 %s); %s; the state is about %s.", humanize.Comma(c.Time.Samples),
			roughly(c.Time.P50), roughly(c.Time.P99), counted(c.RollBacks, "rollback"), humanize.IBytes(uint64(c.StateBytes))))
	}
	for _, c := range f.Components {
		if c.FusedInto != "" {
			notes = append(notes, fmt.Sprintf("%q runs in the executors of %q, and shares their capacity.", c.ID, c.FusedInto))
		}
		if !c.Now.Watermark.IsZero() {
			notes = append(notes, fmt.Sprintf("The watermark of %q is %s.", c.ID, c.Now.Watermark.Format(time.RFC3339)))
		}
		if c.LastError != nil {
			notes = append(notes, fmt.Sprintf("Last error of %q, %s: %s", c.ID, humanize.Time(c.LastError.Time), abridge(conf.Headline(c.LastError.Message))))
		}
		if c.LastRejection != nil {
			notes = append(notes, fmt.Sprintf("Last rejection by %q, %s: %s", c.ID, humanize.Time(c.LastRejection.Time), abridge(conf.Headline(c.LastRejection.Message))))
		}
	}
	printLines(w, append(notes, f.Warnings...))
}

func unfitTasks(components []api.ComponentFigures) (unfit []string) {
	for _, c := range components {
		if n := c.Tasks - c.States[stats.TaskRunning]; n > 0 && !c.System {
			unfit = append(unfit, fmt.Sprintf("%d of %q", n, c.ID))
		}
	}
	return unfit
}

func printTasks(w io.Writer, d api.ComponentDetail) {
	t := newTable(w, append([]any{"TASK", "WORKER", "STATE"}, partHeadings...)...)
	for _, task := range d.TaskFigures {
		t.row(append([]any{task.Task, task.Worker, cmp.Or(task.State, "silent")}, partCells(d.Kind, task.Part)...)...)
	}
	if t.Flush(); len(d.Metrics) > 0 {
		fmt.Fprintln(w)
		t = newTable(w, "METRIC", "KIND", "VALUE")
		for _, m := range d.Metrics {
			if stats.Figure(m.Kind) == stats.Observed {
				t.row(m.Name, m.Kind, fmt.Sprintf("%d values, p50 %.3g, p99 %.3g", m.Count, m.P50, m.P99))
			} else {
				t.row(m.Name, m.Kind, humanize.Commaf(m.Value))
			}
		}
		t.Flush()
	}
	if len(d.HotKeys) > 0 {
		fmt.Fprintln(w)
		t = newTable(w, "HOTTEST KEYS", "SHARE")
		for _, k := range d.HotKeys {
			t.row(k.Key, percent(k.Share))
		}
		t.Flush()
	}
	for _, e := range d.Errors[:min(len(d.Errors), 3)] {
		fmt.Fprintf(w, "\nError in task %d, %s:\n", e.Task, humanize.Time(e.Time))
		printTaskError(w, &e.TaskError)
	}
	for _, e := range d.Rejections[:min(len(d.Rejections), 3)] {
		fmt.Fprintf(w, "\nRejected by task %d, %s:\n", e.Task, humanize.Time(e.Time))
		printTaskError(w, &e.TaskError)
	}
	printLines(w, d.Warnings)
}

func printTaskError(w io.Writer, e *stats.TaskError) {
	if printIndented(w, e.Message); e.Tuple != "" {
		printIndented(w, "tuple: "+e.Tuple)
	}
	printIndented(w, e.Stack)
}

var partHeadings = []any{"IN/S", "OUT/S", "FAILED", "REJECTED", "CAPACITY", "HELD BACK", "P50", "P99", "TO ACK", "PENDING", "LAG"}

func partCells(kind conf.Kind, p api.Part) []any {
	live := ifReporting(p.Now)
	in, capacity := live(perSecond(p.Now.Executed)), live(percent(p.Now.Capacity))
	if kind == conf.Spout {
		in, capacity = "-", "-"
	}
	return []any{in, live(perSecond(p.Now.Emitted)), humanize.Comma(p.Failed), humanize.Comma(p.Rejected), capacity, live(percent(p.Now.HeldBack)),
		live(roughly(p.Now.Latency.P50)), live(roughly(p.Now.Latency.P99)), live(roughly(p.Now.Process.P50)), live(humanize.Comma(p.Now.Pending)), lagOf(p.Now.Lag)}
}

// ifReporting returns a function that hides a present figure of silent tasks, which would read as 0.
func ifReporting(now api.Current) func(cell string) string {
	return func(cell string) string {
		if now.Silent {
			return "?"
		}
		return cell
	}
}

func printLines(w io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(w, conf.Printable(line))
	}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func perSecond(rate float64) string {
	if rate < 10 {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", rate), ".0")
	}
	return humanize.Comma(int64(rate + 0.5))
}

func lagOf(lag *api.Lag) string {
	switch {
	case lag == nil:
		return "-"
	case lag.Unknown:
		return "unknown"
	case lag.Records == 0 && lag.Bytes > 0:
		return humanize.IBytes(uint64(lag.Bytes))
	case lag.Stalled:
		return humanize.Comma(lag.Records) + " (stalled)"
	case lag.Time >= time.Second:
		return fmt.Sprintf("%s (%s)", humanize.Comma(lag.Records), lag.Time.Round(time.Second))
	}
	return humanize.Comma(lag.Records)
}
