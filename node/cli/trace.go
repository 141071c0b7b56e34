package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/node/api"
)

func traceCommand() *cli.Command {
	return &cli.Command{
		Name:      "trace",
		Usage:     "follow sampled tuples through their whole trees, and show the tasks that tuples are stuck in",
		ArgsUsage: "NAME [SPOUT]",
		Description: "For each hop, AT is the time since the spout's emit, WAITED the time in queues and on the network,\n" +
			"EXECUTE the time in the bolt's code, and SETTLED the time up to its ack, with any wait for room downstream.",
		Flags: watchFlags("trees", 1),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			shown := 0
			return unlessEnough(client.Trace(c.Context, c.Args().First(), watchOptions(c, c.Args().Get(1)), func(o api.Observation) (err error) {
				switch {
				case o.Tree == nil && o.Stuck == nil:
					printNotice(c, o)
					return nil
				case c.Bool("json"):
					err = printJSON(c.App.Writer, o, "")
				case o.Tree != nil:
					err = printTree(c.App.Writer, o.Tree)
				default:
					err = printStuck(c.App.Writer, o.Stuck)
				}
				if shown++; err == nil && shown == c.Int("count") {
					return errEnough
				}
				return err
			}))
		}),
	}
}

// maxShownHops keeps one tree from filling a terminal. Hops that did not end well are shown even so.
const maxShownHops = 40

func printTree(w io.Writer, tree *api.Tree) error {
	root := tree.Root
	outcome := map[string]string{api.TreeOpen: "still open", api.TreeUnknown: "lost from sight"}[tree.Outcome]
	if outcome == "" {
		outcome = tree.Outcome
	}
	fmt.Fprintln(w, conf.Printable(fmt.Sprintf("%s  %s, task %d on node %s: %s after %s  %s",
		root.Time.Local().Format(clockTime), root.Component, root.Task, tree.Node, outcome, roughly(max(tree.Took, 1)), abridge(readable(root.Tuple)))))
	t, hidden := newTable(w, "  HOP", "TASK", "NODE", "AT", "WAITED", "EXECUTE", "SETTLED", "OUTCOME", "TUPLE"), 0
	for i, hop := range tree.Hops {
		if i >= maxShownHops && hop.Outcome == tracing.HopAcked {
			hidden++
			continue
		}
		said := abridge(readable(hop.Tuple))
		if hop.Cause != "" {
			said += "  " + abridge(hop.Cause)
		}
		t.row(strings.Repeat("  ", min(hop.Depth, 12))+hop.Component, hop.Task, hop.Node, roughly(hop.At), roughly(hop.Waited), roughly(hop.Execute), roughly(hop.Settled), hop.Outcome, said)
	}
	if err := t.Flush(); err != nil {
		return err
	} else if hidden > 0 {
		fmt.Fprintf(w, "  and %d more that were acked; --json shows them\n", hidden)
	}
	_, err := fmt.Fprintln(w)
	return err
}

func printStuck(w io.Writer, s *tracing.Stuck) error {
	what := "has been in one call"
	if s.State == tracing.HopHeld {
		what = fmt.Sprintf("holds %s, the oldest", counted(s.Held, "input"))
	}
	line := fmt.Sprintf("stuck: task %d of %q %s for %s  %s", s.Task, s.Component, what, s.For.Round(time.Second), abridge(readable(s.Tuple)))
	_, err := fmt.Fprintln(w, conf.Printable(strings.TrimSpace(line)))
	return err
}
