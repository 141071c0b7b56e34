package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
)

func profileCommand() *cli.Command {
	return &cli.Command{
		Name:      "profile",
		Usage:     "save a profile of a running worker, for `go tool pprof`",
		ArgsUsage: "NAME",
		Flags: clientFlags(
			&cli.IntFlag{Name: "worker", DefaultText: "the one that uses the most CPU", Usage: "profile the worker with this `ID`"},
			&cli.StringFlag{Name: "kind", Value: "cpu", Usage: "`KIND` is one of " + strings.Join(api.ProfileKinds(), ", ")},
			&cli.Float64Flag{Name: "seconds", Value: 10, Usage: "watch the CPU for `SECS`"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, DefaultText: "NAME.WORKER.KIND.pprof", Usage: "write `FILE`"}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			name, worker, kind := c.Args().First(), c.Int("worker"), c.String("kind")
			if !c.IsSet("worker") {
				figures, err := client.Figures(c.Context, name, api.View{})
				if err != nil {
					return err
				}
				most := -1.0
				for _, w := range figures.Workers {
					if w.CPU > most {
						worker, most = w.ID, w.CPU
					}
				}
			}
			var profile bytes.Buffer
			if err := client.Profile(c.Context, name, worker, kind, time.Duration(c.Float64("seconds")*float64(time.Second)), &profile); err != nil {
				return err
			}
			path := cmp.Or(c.String("output"), fmt.Sprintf("%s.%d.%s.pprof", name, worker, kind))
			if err := os.WriteFile(path, profile.Bytes(), 0o600); err != nil {
				return err
			}
			_, err := fmt.Fprintf(c.App.Writer, "Saved the %s profile of worker %d; `go tool pprof -top %s` reads it.\n", kind, worker, path)
			return err
		}),
	}
}
