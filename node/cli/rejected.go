package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func rejectedCommand() *cli.Command {
	return &cli.Command{
		Name:      "rejected",
		Usage:     "show the tuples that a topology has set aside, with their causes",
		ArgsUsage: "NAME",
		Flags:     clientFlags(jsonFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			rejected, err := client.Rejected(c.Context, c.Args().First())
			if err != nil {
				return err
			}
			for _, warning := range rejected.Warnings {
				fmt.Fprintln(c.App.ErrWriter, "gale: warning:", conf.Printable(warning))
			}
			return show(c, rejected.Tuples, printRejectedTuples)
		}),
	}
}

func printRejectedTuples(w io.Writer, tuples []conf.Rejected) {
	for _, r := range tuples {
		fmt.Fprintf(w, "%s  rejected by %q, from %q\n", r.Time.UTC().Format(time.RFC3339), r.Component, r.Source)
		printIndented(w, "cause: "+r.Cause)
		printIndented(w, "tuple: "+string(r.Tuple))
	}
	fmt.Fprintf(w, "%s set aside.\n", counted(len(tuples), "tuple"))
}
