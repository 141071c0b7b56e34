package cli

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/node/api"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "list the cluster's topologies",
		Flags: clientFlags(jsonFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			all, err := client.List(c.Context)
			if err != nil {
				return err
			}
			return show(c, all, printTopologies)
		}),
	}
}

func printTopologies(w io.Writer, all []api.Status) {
	if len(all) == 0 {
		fmt.Fprintln(w, "No topology is running; `gale submit` starts one.")
		return
	}
	t := newTable(w, "NAME", "STATUS", "GUARANTEE", "WORKERS", "TASKS", "ACKED", "FAILED", "REJECTED", "SUBMITTED")
	defer t.Flush()
	for _, s := range all {
		var tasks int
		var spouts, whole stats.Counts
		for _, c := range s.Components {
			if !c.System {
				tasks += c.Tasks
				whole.Add(c.Counts)
			}
			if c.Kind == conf.Spout {
				spouts.Add(c.Counts)
			}
		}
		failed := spouts.Failed
		if s.Transactions != nil || s.Guarantee == conf.AtMostOnce { // spouts then hear of no failure
			failed = whole.Failed
		}
		t.row(s.Name, s.Status, s.Guarantee, len(s.Workers), tasks, spouts.Acked, failed, whole.Rejected, humanize.Time(s.Submitted))
	}
}
