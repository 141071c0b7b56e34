package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "show a topology's workers, figures and errors",
		ArgsUsage: "NAME",
		Flags:     clientFlags(jsonFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			status, err := client.Status(c.Context, c.Args().First())
			if err != nil {
				return err
			}
			return show(c, status, printStatus)
		}),
	}
}

func guaranteeOf(s api.Status) string {
	if s.GuaranteeLimit == "" {
		return string(s.Guarantee)
	}
	return fmt.Sprintf("%s, because %s", s.Guarantee, conf.Printable(s.GuaranteeLimit))
}

func printOutsideGuarantee(w io.Writer, s api.Status) {
	if len(s.OutsideGuarantee) > 0 {
		fmt.Fprintf(w, "What these bolts keep in their own memory is outside the guarantee, and is lost in a rollback or a restart: %s. "+
			"Keep it in managed state, or mark those that keep nothing as stateless.\n", listed(s.OutsideGuarantee))
	}
}

func printVersion(w io.Writer, s api.Status) {
	if s.Version > 0 { // an older daemon knows of none
		fmt.Fprintf(w, "It is version %d, with hash %s.\n", s.Version, shortHash(s.Hash))
	}
}

func printStatus(w io.Writer, s api.Status) {
	fmt.Fprintf(w, "%s is %s, submitted %s. Guarantee: %s.\n", s.Name, s.Status, humanize.Time(s.Submitted), guaranteeOf(s))
	printVersion(w, s)
	printOutsideGuarantee(w, s)
	printTransactions(w, s.Transactions)
	printCopies(w, s.Stored)
	fmt.Fprintln(w)
	t := newTable(w, "COMPONENT", "KIND", "TASKS", "EMITTED", "ACKED", "FAILED", "REJECTED", "RESTARTS", "P50", "P99", "STATE")
	for _, c := range s.Components {
		kind := string(c.Kind)
		if c.System {
			kind = "system"
		}
		t.row(c.ID, kind, c.Tasks, c.Emitted, c.Acked, c.Failed, c.Rejected, c.Restarts, roughly(c.P50), roughly(c.P99), taskStates(c))
	}
	t.Flush()
	fmt.Fprintln(w)
	t = newTable(w, "WORKER", "NODE", "ADDRESS", "PID", "TASKS", "RESTARTS", "STATE")
	for _, worker := range s.Workers {
		t.row(worker.ID, worker.Node, worker.Address, worker.PID, len(worker.Tasks), worker.Restarts, worker.State)
	}
	t.Flush()

	var notes strings.Builder
	printLocations(&notes, s)
	printClocks(&notes, s)
	printAutoscaling(&notes, s.Autoscaling)
	printTroubles(&notes, s)
	if s.Advice != "" {
		fmt.Fprintln(&notes, conf.Printable(s.Advice))
	}
	if s.OnTrial {
		fmt.Fprintln(&notes, "It is on trial: if it fails its first tuples, the version before it starts again.")
	}
	if s.Next != nil {
		fmt.Fprintf(&notes, "A swap or rebalance is under way; the new version is %s.\n", s.Next.Status)
		printTroubles(&notes, *s.Next)
	}
	if notes.Len() > 0 {
		fmt.Fprint(w, "\n", notes.String())
	}
}

func printCopies(w io.Writer, s *api.Stored) {
	if s == nil {
		return
	}
	what := "Some state is"
	if len(s.State) == 0 {
		what = "Rejected tuples are"
	} else if len(s.Rejected) > 0 {
		what = "Some state or rejected tuples are"
	}
	switch {
	case s.Copies == 2 && s.WantedCopies > 2:
		fmt.Fprintln(w, what, "on two nodes only, until a third has a copy.")
	case s.Copies == 1:
		fmt.Fprintln(w, what, "on one node only, until a second has a copy.")
	case s.Copies == 0:
		fmt.Fprintln(w, what, "on no live node.")
	}
}

func printTransactions(w io.Writer, t *api.Transactions) {
	if t == nil {
		return
	}
	fmt.Fprintf(w, "Transaction %d has committed.", t.Committed)
	if t.RollBacks > 0 {
		fmt.Fprintf(w, "\n%s, the last because of: %s", counted(t.RollBacks, "rollback"), conf.Printable(conf.Headline(t.LastRollBack)))
	}
	if t.Paused != "" {
		fmt.Fprintf(w, "\nTransactions are paused: %s", conf.Printable(t.Paused))
	}
	fmt.Fprintln(w)
}

// taskStates is one word when all of a component's tasks agree, and otherwise a count of each state.
func taskStates(c api.Component) string {
	counts := map[stats.TaskState]int{}
	for _, task := range c.TaskReports {
		counts[task.State]++
	}
	if silent := c.Tasks - len(c.TaskReports); silent > 0 {
		counts["unknown"] = silent
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		if len(counts) == 1 {
			return string(state)
		}
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	return strings.Join(parts, ", ")
}

// printClocks gives the lowest watermark of each bolt with event time, and counts revisions.
func printClocks(w io.Writer, s api.Status) {
	for _, c := range s.Components {
		var slowest *stats.ClockReport
		for _, task := range c.TaskReports {
			if task.Clock != nil && (slowest == nil || task.Clock.Watermark.Before(slowest.Watermark)) {
				slowest = task.Clock
			}
		}
		if slowest != nil {
			if slowest.Watermark.IsZero() {
				fmt.Fprintf(w, "%q has no watermark yet.", c.ID)
			} else {
				fmt.Fprintf(w, "The watermark of %q is %s.", c.ID, slowest.Watermark.Format(time.RFC3339))
			}
			if slowest.WaitsFor != "" {
				fmt.Fprintf(w, " It waits for %s.", conf.Printable(slowest.WaitsFor))
			}
			fmt.Fprintln(w)
		}
		if c.Revised > 0 {
			fmt.Fprintf(w, "%q has emitted %s.\n", c.ID, counted(int(c.Revised), "revision"))
		}
	}
}

func printAutoscaling(w io.Writer, a *api.Autoscaling) {
	if a == nil {
		return
	}
	for _, c := range a.Components {
		fmt.Fprintf(w, "%q has %s, by an automatic parallelism.", c.ID, counted(c.Parallelism, "executor"))
		for _, change := range slices.Backward(a.Changes) {
			if change.Component == c.ID {
				fmt.Fprintf(w, " It went from %d to %d %s: %s.", change.From, change.To, humanize.Time(change.Time), change.Reason)
				break
			}
		}
		if c.LeftAlone != "" {
			fmt.Fprintf(w, " It is left alone: %s.", conf.Printable(c.LeftAlone))
		}
		fmt.Fprintln(w)
	}
	if a.Failure != "" {
		fmt.Fprintf(w, "Of the automatic parallelism, %s\n", conf.Printable(conf.Headline(a.Failure)))
	}
}

func printTroubles(w io.Writer, s api.Status) {
	for _, waiting := range s.Waiting {
		fmt.Fprintf(w, "Task %d of %q has no worker: %s\n", waiting.Executor.First, waiting.Executor.Component, conf.Printable(waiting.Reason))
	}
	for _, worker := range s.Workers {
		if worker.State == api.WorkerUnknown {
			fmt.Fprintf(w, "Node %s does not answer, so the figures leave out worker %d.\n", worker.Node, worker.ID)
		}
		if worker.LastError != "" {
			fmt.Fprintf(w, "Last failure of worker %d (its log is %s):\n", worker.ID, conf.Printable(worker.LogFile))
			printIndented(w, worker.LastError+"\n"+worker.LogTail)
		}
	}
	for _, c := range s.Components {
		for _, task := range c.TaskReports {
			if task.Note != "" {
				fmt.Fprintf(w, "Task %d of %q says: %s\n", task.Task, c.ID, conf.Printable(task.Note))
			}
		}
		if slices.ContainsFunc(c.TaskReports, func(t stats.TaskReport) bool { return t.State == stats.TaskFailing }) {
			fmt.Fprintf(w, "%q is failing many tuples and passing none. They are replayed, and none is set aside.\n", c.ID)
		}
		if task, found := latestError(c); found {
			fmt.Fprintf(w, "Last error of %q, in task %d, %s:\n", c.ID, task.Task, humanize.Time(task.LastError.Time))
			printTaskError(w, task.LastError)
		}
		if c.Rejected > 0 {
			fmt.Fprintf(w, "%q has set tuples aside; `gale rejected %s` shows those that no bolt took.\n", c.ID, s.Name)
		}
	}
}

func latestError(c api.Component) (latest stats.TaskReport, found bool) {
	for _, task := range c.TaskReports {
		if task.LastError != nil && (!found || task.LastError.Time.After(latest.LastError.Time)) {
			latest, found = task, true
		}
	}
	return latest, found
}
