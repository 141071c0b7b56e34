package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// clockTime is how the commands that follow a topology show a time, in the user's zone.
const clockTime = "15:04:05.000"

func logsCommand() *cli.Command {
	return &cli.Command{
		Name:      "logs",
		Usage:     "show what a topology's workers have written, from all nodes in order of time",
		ArgsUsage: "NAME",
		Flags: clientFlags(jsonLinesFlag(),
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on showing new lines"},
			&cli.IntFlag{Name: "lines", Aliases: []string{"n"}, Value: 100, Usage: "start with the last `N` lines"},
			&cli.IntFlag{Name: "worker", DefaultText: "all", Usage: "show only the worker with this `ID`"},
			&cli.StringFlag{Name: "match", Usage: "show only lines that contain `TEXT` in either case, such as level=ERROR or component=split"}),
		Action: withClient(func(c *cli.Context, client *api.Client) error {
			options := api.LogOptions{Lines: c.Int("lines"), Follow: c.Bool("follow"), Worker: c.Int("worker"), Match: c.String("match")}
			found := false
			err := client.Logs(c.Context, c.Args().First(), options, func(line api.LogLine) (err error) {
				found = found || line.Warning == ""
				switch {
				case line.Warning != "":
					printWarnings(c, []string{line.Warning})
				case c.Bool("json"):
					err = printJSON(c.App.Writer, line, "")
				default:
					_, err = fmt.Fprintf(c.App.Writer, "%s  worker %d  %-5s %s\n", line.Time.Local().Format("2006-01-02 "+clockTime), line.Worker,
						conf.Printable(line.Level), conf.Printable(strings.ReplaceAll(line.Text, "\t", "    ")))
				}
				return err
			})
			if err == nil && !found && options.Match != "" {
				fmt.Fprintf(c.App.ErrWriter, "gale: no line contains %q\n", options.Match)
			}
			return err
		}),
	}
}
