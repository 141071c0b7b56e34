package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func getCommand() *cli.Command {
	return &cli.Command{
		Name:      "get",
		Usage:     "show what a bolt has committed for a key, which is one value for each of its fields, or for many keys",
		ArgsUsage: "NAME COMPONENT [KEY...]",
		Flags: clientFlags(
			&cli.GenericFlag{Name: "from", Value: new(keyValues), Usage: "list the keys from this `VALUE` on; repeat it for each further field"},
			&cli.GenericFlag{Name: "to", Value: new(keyValues), Usage: "list the keys up to and including this `VALUE`; repeat it likewise"},
			&cli.IntFlag{Name: "limit", Value: 1000, Usage: "list the lowest `N` keys, in order"},
			&cli.BoolFlag{Name: "all", Usage: "export every key, or all of the range, in no order"},
			jsonFlag(),
		),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			if c.Bool("all") || slices.ContainsFunc([]string{"from", "to", "limit"}, c.IsSet) {
				return scanKeys(c, client)
			}
			found, err := client.Get(c.Context, c.Args().Get(0), c.Args().Get(1), c.Args().Slice()[2:]...)
			if err != nil {
				return err
			}
			return show(c, found, printKeyState)
		}),
	}
}

// printKeyState prints JSON: a bolt's only state as it is, and several by name.
func printKeyState(w io.Writer, found api.KeyState) {
	shown, _ := json.Marshal(found.State) // it came as JSON
	if len(found.State) == 1 {
		for _, only := range found.State {
			shown = only
		}
	}
	fmt.Fprintln(w, conf.Printable(string(shown)))
}

// keyValues is a flag that may be repeated. Unlike a slice flag it leaves commas and spaces alone.
type keyValues []string

func (v *keyValues) Set(text string) error { *v = append(*v, text); return nil }
func (v *keyValues) String() string        { return strings.Join(*v, " ") }

// scanKeys prints a line of JSON for each key.
func scanKeys(c *cli.Context, client *api.Client) error {
	options, limit := api.ScanOptions{From: *c.Generic("from").(*keyValues), To: *c.Generic("to").(*keyValues)}, c.Int("limit")
	switch {
	case c.NArg() > 2:
		return usageError{c.Command.Name, "give a key, or else a range or --all"}
	case c.Bool("all") && c.IsSet("limit"):
		return usageError{c.Command.Name, "give --all or --limit, and not both"}
	case limit < 1 || limit > api.MaxScanLimit:
		return usageError{c.Command.Name, fmt.Sprintf("--limit must be from 1 to %d; --all gives every key", api.MaxScanLimit)}
	case !c.Bool("all"):
		options.Limit = limit
	}
	w, listed := bufio.NewWriter(c.App.Writer), 0
	err := client.Scan(c.Context, c.Args().Get(0), c.Args().Get(1), options, func(key api.KeyState) error {
		if !key.More {
			listed++
		}
		return printJSON(w, key, "")
	})
	if err = errors.Join(err, w.Flush()); err == nil && listed == options.Limit && listed > 0 && !c.IsSet("limit") {
		printWarnings(c, []string{fmt.Sprintf("these are the lowest %d keys, and there may be more; give --limit or --all", listed)})
	}
	return err
}
