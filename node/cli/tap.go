package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// errEnough ends a tap or a trace that has shown as many as were asked for.
var errEnough = errors.New("enough has been shown")

func tapCommand() *cli.Command {
	return &cli.Command{
		Name:        "tap",
		Usage:       "show tuples as a component emits them",
		ArgsUsage:   "NAME COMPONENT",
		Description: "A tap never makes the topology wait. Of a fast stream it shows a sample, and says how many tuples it skipped.",
		Flags:       watchFlags("tuples", 100),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			shown := 0
			return unlessEnough(client.Tap(c.Context, c.Args().First(), watchOptions(c, c.Args().Get(1)), func(o api.Observation) (err error) {
				switch t := o.Tapped; {
				case t == nil:
					printNotice(c, o)
					return nil
				case c.Bool("json"):
					err = printJSON(c.App.Writer, t, "")
				default:
					_, err = fmt.Fprintln(c.App.Writer, conf.Printable(fmt.Sprintf("%s  task %d  %s  %s", t.Time.Local().Format(clockTime), t.Task, t.Stream, readable(t.Tuple))))
				}
				if shown++; err == nil && shown == c.Int("count") {
					return errEnough
				}
				return err
			}))
		}),
	}
}

// conditions is a flag that may be repeated, and whose values may hold commas.
type conditions []string

func (c *conditions) String() string { return strings.Join(*c, " and ") }

func (c *conditions) Set(text string) error {
	*c = append(*c, text)
	return nil
}

func watchFlags(what string, rate float64, own ...cli.Flag) []cli.Flag {
	return clientFlags(append(own, jsonLinesFlag(),
		&cli.StringFlag{Name: "stream", DefaultText: "all", Usage: "watch only the stream with this `NAME`"},
		&cli.GenericFlag{Name: "where", Value: new(conditions), Usage: "take only tuples that meet a `CONDITION`, as of a filter bolt, such as 'status >= 500 || user == \"ann\"'; may be repeated"},
		&cli.Float64Flag{Name: "rate", Value: rate, Usage: "show at most `N` " + what + " a second", Action: func(_ *cli.Context, rate float64) error {
			if rate == 0 { // which the API would take for its default
				return errors.New("--rate must be above 0")
			}
			return nil
		}},
		&cli.IntFlag{Name: "count", Aliases: []string{"n"}, DefaultText: "no end", Usage: "stop after `N` " + what})...)
}

func watchOptions(c *cli.Context, component string) api.WatchOptions {
	return api.WatchOptions{Component: component, Stream: c.String("stream"), Where: *c.Generic("where").(*conditions), Rate: c.Float64("rate")}
}

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// printNotice keeps what is about the watch itself out of standard output.
func printNotice(c *cli.Context, o api.Observation) {
	switch {
	case o.Warning != "":
		printWarnings(c, []string{o.Warning})
	case o.Watching > 0:
		fmt.Fprintf(c.App.ErrWriter, "gale: watching %s\n", counted(o.Watching, "worker"))
	case o.Skipped > 0:
		fmt.Fprintf(c.App.ErrWriter, "gale: skipped %s\n", humanize.Comma(int64(o.Skipped)))
	}
}

var htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// readable undoes the escapes that JSON has only for the sake of browsers.
func readable(tuple []byte) string { return htmlUnescaper.Replace(string(tuple)) }
