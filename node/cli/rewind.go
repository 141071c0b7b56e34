package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func rewindCommand() *cli.Command {
	return &cli.Command{
		Name:      "rewind",
		Usage:     "give today's code a savepoint's state and positions, so that the input since comes again",
		ArgsUsage: "NAME",
		Flags: clientFlags(
			&cli.StringFlag{Name: "to", Usage: "a savepoint's `LABEL`, or a time, for the last savepoint before it"},
			&cli.BoolFlag{Name: "dry-run", Usage: "only say what would happen"},
			&cli.BoolFlag{Name: "allow-duplicates", Usage: "let a sink that only appends write its output again"},
			dropStateFlag(), waitFlag(), jsonFlag(),
		),
		Action: withClient(rewind),
	}
}

func rewind(c *cli.Context, client *api.Client) error {
	wait, err := waitSecs(c)
	if err != nil {
		return err
	} else if c.String("to") == "" {
		return usageError{c.Command.Name, "rewind needs --to, with a savepoint's label or a time"}
	}
	name := c.Args().First()
	options := api.RewindOptions{
		To: withZone(c.String("to")), DryRun: true, AllowDuplicates: c.Bool("allow-duplicates"), DropState: c.Bool("drop-state"), WaitSecs: wait,
	}
	plan, err := client.Rewind(c.Context, name, options)
	if err != nil {
		return err
	}
	stops := plan.Refusal != "" || c.Bool("dry-run")
	if stops || !c.Bool("json") {
		err = show(c, plan, printRewindPlan)
	}
	if plan.Refusal != "" {
		return errors.New(plan.Refusal)
	} else if stops {
		return err
	}
	options.To, options.DryRun = plan.To.Label, false
	rewound, err := client.Rewind(c.Context, name, options)
	if err != nil {
		return err
	}
	printWarnings(c, rewound.Warnings)
	return show(c, rewound, func(w io.Writer, r api.Rewound) {
		if r.Status == nil {
			fmt.Fprintf(w, "%s is rewound to %s, and `gale submit` goes on from there.\n", name, r.To.Label)
		} else {
			fmt.Fprintf(w, "%s is rewound to %s, and is %s on %s.\n", name, r.To.Label, r.Status.Status, counted(len(r.Status.Workers), "new worker"))
		}
		printEarlierState(w, name, r.Savepoint)
	})
}

// withZone reads a time that has no zone as this machine's, and leaves any other text as it is.
func withZone(to string) string {
	for _, layout := range []string{time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04"} {
		if t, err := time.ParseInLocation(layout, to, time.Local); err == nil {
			return t.Format(time.RFC3339Nano)
		}
	}
	return to
}

func printRewindPlan(w io.Writer, plan api.Rewound) {
	fmt.Fprintf(w, "Savepoint %s has the state and positions of %s.\n", plan.To.Label, savepointTime(plan.To.Time))
	for _, e := range plan.Effects {
		fmt.Fprintf(w, "  %s %s.\n", conf.Printable(e.Component), e.Effect)
	}
	if plan.Rejected > 0 {
		fmt.Fprintf(w, "A rewind discards the %s rejected since then, whose input comes again.\n", counted(plan.Rejected, "tuple"))
	}
	if plan.Returning > 0 {
		fmt.Fprintf(w, "It stores again %s that the savepoint had, to be resent once more.\n", counted(plan.Returning, "rejected tuple"))
	}
}

func printEarlierState(w io.Writer, name, label string) {
	if label != "" {
		fmt.Fprintf(w, "`gale rewind %s --to %s` goes back to the state from before this.\n", name, label)
	}
}
