package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func getCommand() *cli.Command {
	return &cli.Command{
		Name:      "get",
		Usage:     "show what a bolt has committed for a key, which is one value for each of its fields",
		ArgsUsage: "NAME COMPONENT [KEY...]",
		Flags:     clientFlags(jsonFlag()),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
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
