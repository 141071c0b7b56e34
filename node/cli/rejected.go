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
		Flags: clientFlags(jsonFlag(),
			&cli.BoolFlag{Name: "resend", Usage: "give each to its bolt again, and remove those that go through"},
			&cli.Float64Flag{Name: "wait", Aliases: []string{"w"}, DefaultText: "60", Usage: "give up a resend when no tuple has finished for `SECS`"}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			if c.Bool("resend") {
				return resendRejected(c, client)
			} else if c.IsSet("wait") {
				return usageError{c.Command.Name, "-w goes only with --resend"}
			}
			rejected, err := client.Rejected(c.Context, c.Args().First())
			if err != nil {
				return err
			}
			printWarnings(c, rejected.Warnings)
			return show(c, rejected.Tuples, printRejectedTuples)
		}),
	}
}

func resendRejected(c *cli.Context, client *api.Client) error {
	wait, err := waitSecs(c)
	if err != nil {
		return err
	}
	resent, err := client.Resend(c.Context, c.Args().First(), api.ResendOptions{WaitSecs: wait})
	if err != nil {
		return err
	}
	printWarnings(c, resent.Warnings)
	err = show(c, resent, func(w io.Writer, r api.Resent) {
		if printResent(w, r.Resent); r.Done > 0 {
			fmt.Fprintf(w, "Any that failed again are stored anew; `gale rejected %s` shows them.\n", c.Args().First())
		}
	})
	if resent.Unfinished != "" {
		return fmt.Errorf("the rest stay stored: %s", resent.Unfinished)
	}
	return err
}

func printRejectedTuples(w io.Writer, tuples []conf.Rejected) {
	for _, r := range tuples {
		fmt.Fprintf(w, "%s  rejected by %q, from %q\n", r.Time.UTC().Format(time.RFC3339), r.Component, r.Source)
		printIndented(w, "cause: "+r.Cause)
		printIndented(w, "tuple: "+string(r.Tuple))
	}
	fmt.Fprintf(w, "%s set aside.\n", counted(len(tuples), "tuple"))
}
