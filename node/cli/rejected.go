package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/local"
)

func rejectedCommand() *cli.Command {
	return &cli.Command{
		Name:        "rejected",
		Usage:       "show, resend or discard the tuples that a topology has set aside",
		ArgsUsage:   "[NAME]",
		Description: "With no NAME it lists the topologies that have any, also killed ones.\nWith the --data-dir of a `gale run`, it shows or discards the tuples in that folder, and needs no NAME.",
		Flags: clientFlags(append(selectionFlags(), jsonFlag(),
			&cli.BoolFlag{Name: "groups", Usage: "count them by their causes"},
			&cli.BoolFlag{Name: "resend", Usage: "give each to its bolt again, and remove those that go through"},
			&cli.BoolFlag{Name: "discard", Usage: "delete them for good"},
			&cli.Float64Flag{Name: "wait", Aliases: []string{"w"}, DefaultText: "60", Usage: "give up a resend when no tuple has finished for `SECS`"})...),
		Action: func(c *cli.Context) error {
			selection, err := selectionOf(c)
			switch {
			case err != nil:
				return err
			case c.Bool("resend") && c.Bool("discard"):
				return usageError{c.Command.Name, "give --resend or --discard, not both"}
			case c.Bool("groups") && (c.Bool("resend") || c.Bool("discard")):
				return usageError{c.Command.Name, "--groups only counts; name one of its groups with --group ID"}
			case c.IsSet("wait") && !c.Bool("resend"):
				return usageError{c.Command.Name, "-w goes only with --resend"}
			case local.IsDataDir(nodeDir(c)):
				return rejectedInFolder(c, nodeDir(c), selection)
			case !c.Args().Present() && selection.All() && !c.Bool("groups") && !c.Bool("resend") && !c.Bool("discard"):
				return withClient(countRejected)(c)
			case !c.Args().Present():
				return usageError{c.Command.Name, "rejected needs a NAME, or the --data-dir of a `gale run`"}
			}
			return withClient(func(c *cli.Context, client *api.Client) error { return rejectedOnCluster(c, client, selection) })(c)
		},
	}
}

func selectionFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "id", Usage: "only the rejected tuples with these `ID,…`"},
		&cli.StringFlag{Name: "cause", Usage: "only the rejected tuples whose cause contains `TEXT`"},
		&cli.StringFlag{Name: "group", Usage: "only the rejected tuples of the group with this `ID`, from gale rejected --groups"},
		&cli.StringFlag{Name: "search", Usage: "only the rejected tuples whose cause or JSON contains `TEXT`, in either case"},
	}
}

// selectionOf reads selectionFlags. It refuses an empty value, or a shell variable that is unset would select every tuple.
func selectionOf(c *cli.Context) (rejects.Selection, error) {
	selection := rejects.Selection{Cause: c.String("cause"), Group: c.String("group"), Search: c.String("search")}
	for _, list := range c.StringSlice("id") {
		for id := range strings.SplitSeq(list, ",") {
			selection.IDs = append(selection.IDs, strings.TrimSpace(id))
		}
	}
	if c.IsSet("id") && (len(selection.IDs) == 0 || slices.Contains(selection.IDs, "")) {
		return selection, usageError{c.Command.Name, "--id has an empty id"}
	}
	for _, name := range []string{"cause", "group", "search"} {
		if c.IsSet(name) && c.String(name) == "" {
			return selection, usageError{c.Command.Name, "--" + name + " is empty"}
		}
	}
	return selection, nil
}

func rejectedInFolder(c *cli.Context, dir string, selection rejects.Selection) error {
	switch {
	case c.Bool("resend"):
		return fmt.Errorf("%s is the data folder of a local run, so resend with `gale run TOPOLOGY --data-dir %[1]s --resend`", dir)
	case c.Bool("discard"):
		count, err := local.Discard(dir, selection)
		if err != nil {
			return err
		}
		return show(c, api.Discarded{Count: count}, printDiscarded)
	case c.Bool("groups"):
		selected, err := local.Summaries(dir, selection)
		if err != nil {
			return err
		}
		return show(c, api.GroupsOf(selected), printGroups)
	}
	list := rejectedList{w: c.App.Writer, json: c.Bool("json")}
	if err := local.Rejected(dir, selection, list.print); err != nil {
		return err
	}
	return list.end()
}

func rejectedOnCluster(c *cli.Context, client *api.Client, selection rejects.Selection) error {
	switch {
	case c.Bool("resend"):
		return resendRejected(c, client, selection)
	case c.Bool("discard"):
		discarded, err := client.Discard(c.Context, c.Args().First(), selection)
		if err != nil {
			return err
		}
		printWarnings(c, discarded.Warnings)
		return show(c, discarded, printDiscarded)
	case c.Bool("groups"):
		groups, err := client.GroupRejected(c.Context, c.Args().First(), selection)
		if err != nil {
			return err
		}
		printWarnings(c, groups.Warnings)
		return show(c, groups, printGroups)
	}
	list := rejectedList{w: c.App.Writer, json: c.Bool("json")}
	warnings, err := client.EachRejected(c.Context, c.Args().First(), selection, list.print)
	if err != nil {
		return err
	}
	printWarnings(c, warnings)
	return list.end()
}

func resendRejected(c *cli.Context, client *api.Client, selection rejects.Selection) error {
	wait, err := waitSecs(c)
	if err != nil {
		return err
	}
	resent, err := client.Resend(c.Context, c.Args().First(), api.ResendOptions{Selection: selection, WaitSecs: wait})
	if err != nil {
		return err
	}
	printWarnings(c, resent.Warnings)
	err = show(c, resent, func(w io.Writer, r api.Resent) {
		printResent(w, r.Resent)
		if r.RejectedAgain > 0 {
			fmt.Fprintf(w, "`gale rejected %s` shows those with their new causes.\n", c.Args().First())
		}
	})
	if resent.Unfinished != "" {
		return fmt.Errorf("the rest stay stored: %s", resent.Unfinished)
	}
	return err
}

func countRejected(c *cli.Context, client *api.Client) error {
	counts, err := client.CountRejected(c.Context)
	if err != nil {
		return err
	}
	return show(c, counts, func(w io.Writer, counts []api.RejectedCount) {
		if len(counts) == 0 {
			fmt.Fprintln(w, "No topology has tuples set aside.")
			return
		}
		t := newTable(w, "NAME", "STATUS", "TUPLES", "LATEST")
		for _, n := range counts {
			t.row(n.Name, map[bool]string{true: "running", false: "killed"}[n.Running], humanize.Comma(int64(n.Count)), cmp.Or(n.Warning, humanize.Time(n.Last)))
		}
		t.Flush()
	})
}

func printGroups(w io.Writer, groups api.RejectedGroups) {
	if groups.Total > 0 {
		t := newTable(w, "GROUP", "TUPLES", "LATEST", "COMPONENT", "CAUSE")
		for _, g := range groups.Groups {
			t.row(g.ID, humanize.Comma(int64(g.Count)), humanize.Time(g.Last), g.Component, abridge(g.Cause))
		}
		t.Flush()
	}
	fmt.Fprintf(w, "%s set aside.\n", counted(groups.Total, "tuple"))
}

func printDiscarded(w io.Writer, d api.Discarded) {
	fmt.Fprintf(w, "Discarded %s.\n", counted(d.Count, "rejected tuple"))
}

// rejectedList prints tuples as they come, as text or as one JSON array.
type rejectedList struct {
	w     io.Writer
	json  bool
	count int
	err   error
}

func (l *rejectedList) print(r rejects.Record) {
	l.count++
	if !l.json {
		fmt.Fprintf(l.w, "%s  rejected by %q, from %q\n", r.Time.UTC().Format(time.RFC3339), r.Component, r.Source)
		printIndented(l.w, "id: "+r.ID)
		printIndented(l.w, "cause: "+r.Cause)
		printIndented(l.w, "tuple: "+string(r.Tuple))
		return
	}
	var element strings.Builder
	l.err = cmp.Or(l.err, printJSON(&element, r, "  "))
	before := ","
	if l.count == 1 {
		before = "["
	}
	_, err := fmt.Fprint(l.w, before, "\n  ", strings.ReplaceAll(strings.TrimSpace(element.String()), "\n", "\n  "))
	l.err = cmp.Or(l.err, err)
}

func (l *rejectedList) end() error {
	last := "\n]"
	if !l.json {
		last = counted(l.count, "tuple") + " set aside."
	} else if l.count == 0 {
		last = "[]"
	}
	_, err := fmt.Fprintln(l.w, last)
	return cmp.Or(l.err, err)
}
