package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func historyCommand() *cli.Command {
	return &cli.Command{
		Name:      "history",
		Usage:     "list a topology's savepoints",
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

func printTimeline(w io.Writer, timeline api.Timeline) {
	if len(timeline.Savepoints) == 0 {
		fmt.Fprintln(w, "It has no savepoints yet; `gale savepoint NAME LABEL` takes one.")
		return
	}
	t := newTable(w, "SAVEPOINT", "TIME", "CODE", "EXPIRES", "STATUS")
	for _, p := range timeline.Savepoints {
		expires, status := "never", "usable"
		if !p.Expires.IsZero() {
			expires = savepointTime(p.Expires)
		}
		if p.Unusable != "" {
			status = "unusable: " + p.Unusable
		} else if p.Copies == 1 {
			status = "usable, with one copy"
		}
		t.row(p.Label, savepointTime(p.Time), fmt.Sprintf("%.12s", cmp.Or(p.Hash, "-")), expires, status)
	}
	t.Flush()
}

// savepointTime rounds up, so that `rewind --to` with the time shown does not take the savepoint before.
func savepointTime(t time.Time) string {
	return t.Add(time.Second - 1).Local().Format(time.RFC3339)
}
