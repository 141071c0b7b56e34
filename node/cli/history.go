package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name:      "history",
		Usage:     "list a topology's versions and savepoints",
		ArgsUsage: "NAME",
		Flags:     clientFlags(jsonFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			timeline, err := client.Timeline(c.Context, c.Args().First())
			if err != nil {
				return err
			}
			return show(c, timeline, printTimeline)
		}),
	}
}

func printVersions(w io.Writer, versions []api.PastVersion) {
	t := newTable(w, "VERSION", "TIME", "HASH", "BY", "OUTCOME")
	for _, v := range versions {
		outcome := v.Outcome
		if v.RollsBackTo > 0 {
			outcome += fmt.Sprintf(" (rollback to %d)", v.RollsBackTo)
		}
		if cause := conf.Headline(v.Failure); cause != "" {
			outcome += ": " + cause
		}
		t.row(v.Version, v.Time.Local().Format(time.RFC3339), shortHash(v.Hash), cmp.Or(v.By, "-"), outcome)
	}
	t.Flush()
}

func printTimeline(w io.Writer, timeline api.Timeline) {
	if len(timeline.Versions) > 0 {
		printVersions(w, timeline.Versions)
		fmt.Fprintln(w)
	}
	if len(timeline.Savepoints) == 0 {
		fmt.Fprintln(w, "It has no savepoints yet; `gale savepoint NAME LABEL` takes one.")
		return
	}
	t := newTable(w, "SAVEPOINT", "TIME", "VERSION", "EXPIRES", "STATUS")
	for _, p := range timeline.Savepoints {
		version, expires, status := "-", "never", "usable"
		if p.Version > 0 {
			version = fmt.Sprint(p.Version)
		}
		if !p.Expires.IsZero() {
			expires = savepointTime(p.Expires)
		}
		if p.Unusable != "" {
			status = "unusable: " + p.Unusable
		} else if p.Copies == 1 {
			status = "usable, with one copy"
		}
		t.row(p.Label, savepointTime(p.Time), version, expires, status)
	}
	t.Flush()
}

// savepointTime rounds up, so that `rewind --to` with the time shown does not take the savepoint before.
func savepointTime(t time.Time) string {
	return t.Add(time.Second - 1).Local().Format(time.RFC3339)
}
