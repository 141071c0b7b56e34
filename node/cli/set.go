package cli

import (
	"fmt"
	"io"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func setCommand() *cli.Command {
	return &cli.Command{
		Name:        "set",
		Usage:       "turn a knob of a running topology, or list its knobs",
		ArgsUsage:   "NAME [KEY] [VALUE]",
		Description: "The value is kept across restarts. Put -- before one that starts with a dash.",
		Flags:       clientFlags(jsonFlag(), &cli.BoolFlag{Name: "reset", Usage: "give the knob its default again"}),
		Action: func(c *cli.Context) error {
			switch reset := c.Bool("reset"); {
			case reset && c.NArg() != 2:
				return usageError{c.Command.Name, "--reset takes a NAME and a KEY, and no VALUE"}
			case reset:
				return withClient(resetKnob)(c)
			case c.NArg() == 1:
				return withClient(listKnobs)(c)
			case c.NArg() == 2:
				return usageError{c.Command.Name, fmt.Sprintf("set needs a VALUE after the KEY %q, or --reset", c.Args().Get(1))}
			}
			return withClient(setKnob)(c)
		},
	}
}

func setKnob(c *cli.Context, client *api.Client) error {
	knob := api.Knob{Key: c.Args().Get(1), Value: c.Args().Get(2)}
	if err := client.Set(c.Context, c.Args().First(), knob); err != nil {
		return err
	}
	return show(c, knob, func(w io.Writer, k api.Knob) { fmt.Fprintf(w, "%s is %q.\n", conf.Printable(k.Key), k.Value) })
}

func resetKnob(c *cli.Context, client *api.Client) error {
	knob, err := client.ResetKnob(c.Context, c.Args().First(), c.Args().Get(1))
	if err != nil {
		return err
	}
	return show(c, knob, func(w io.Writer, k api.KnobStatus) {
		fmt.Fprintf(w, "%s has its default again, %q.\n", conf.Printable(k.Key), k.Value)
	})
}

func listKnobs(c *cli.Context, client *api.Client) error {
	knobs, err := client.Knobs(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	for _, k := range knobs {
		if k.Problem != "" {
			printWarnings(c, []string{k.Problem})
		}
	}
	return show(c, knobs, printKnobs)
}

func printKnobs(w io.Writer, knobs []api.KnobStatus) {
	if len(knobs) == 0 {
		fmt.Fprintln(w, "It has no knobs; a `knobs` spout lists them.")
		return
	}
	t := newTable(w, "KNOB", "VALUE", "DEFAULT", "TAKES")
	for _, k := range knobs {
		value, unset := strconv.Quote(k.Value), strconv.Quote(k.Default)
		if k.Default == "" { // it may be one that only the component knows
			unset = "-"
		}
		if !k.Set {
			value = unset
		}
		t.row(k.Key, value, unset, k.Takes)
	}
	t.Flush()
}
