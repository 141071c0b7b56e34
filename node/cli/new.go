package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/internal/starter"
)

func newCommand() *cli.Command {
	var names []string
	for _, language := range starter.Languages {
		names = append(names, language.Name)
	}
	return &cli.Command{
		Name:      "new",
		Usage:     "start a project: a small topology and its test",
		ArgsUsage: "FOLDER",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "lang", Value: names[0], Usage: "its `LANGUAGE`: " + strings.Join(names, ", ")}},
		Action: func(c *cli.Context) error {
			chosen := slices.Index(names, strings.ToLower(c.String("lang")))
			if chosen < 0 {
				return usageError{"new", fmt.Sprintf("there is no language %q; %s", c.String("lang"), conf.Suggest(c.String("lang"), names))}
			}
			language, folder := starter.Languages[chosen], c.Args().First()
			if err := starter.Write(folder, language, thisGale()); err != nil {
				return err
			}
			steps := slices.DeleteFunc([]string{language.Prepare, "gale run " + language.Topology, language.Test}, func(step string) bool { return step == "" })
			_, err := fmt.Fprintf(c.App.Writer, "Made %s. In that folder, run:\n  %s\n", folder, strings.Join(steps, "\n  "))
			return err
		},
	}
}

// thisGale prefers the checkout that this binary was built in, whose version may not be published.
func thisGale() (gale starter.Gale) {
	if v := version(); strings.HasPrefix(v, "v") {
		gale.Version = strings.TrimSuffix(v, "+dirty")
	}
	_, here, _, _ := runtime.Caller(0)
	info, _ := debug.ReadBuildInfo()
	if _, err := os.Stat(here); err == nil && filepath.IsAbs(here) && info != nil && info.Main.Sum == "" {
		gale.Source = filepath.Join(here, "../../..")
	}
	return gale
}
