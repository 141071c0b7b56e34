package cli

import (
	"context"
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

// completeCommand is what the scripts call, with the words up to the cursor. Where it prints nothing, they offer files.
const completeCommand = "__complete"

//go:embed completion
var completionScripts embed.FS

func completionCommand() *cli.Command {
	shells := []string{"bash", "zsh", "fish"}
	return &cli.Command{
		Name:        "completion",
		Usage:       "print the completion script for " + strings.Join(shells, ", "),
		ArgsUsage:   "SHELL",
		Description: "Put `source <(gale completion bash)` in your profile, or the same for zsh; for fish, `gale completion fish | source`.",
		Action: func(c *cli.Context) error {
			script, err := completionScripts.ReadFile("completion/" + c.Args().First())
			if err != nil {
				return usageError{"completion", fmt.Sprintf("there is no script for %q; %s", c.Args().First(), conf.Suggest(c.Args().First(), shells))}
			}
			_, err = c.App.Writer.Write(script)
			return err
		},
	}
}

// complete prints what the last of words may become: a command, a flag, or the name of a running topology.
func complete(app *cli.App, words []string) {
	if len(words) == 0 {
		return
	}
	var found []string
	typed, command := words[len(words)-1], app.Command(words[0])
	switch {
	case len(words) == 1 || len(words) == 2 && words[0] == "help":
		for _, c := range app.Commands {
			found = append(found, c.Name)
		}
	case command == nil:
	case strings.HasPrefix(typed, "-"):
		for _, flag := range command.Flags {
			found = append(found, "--"+flag.Names()[0])
		}
	case len(words) == 2 && strings.HasPrefix(strings.TrimPrefix(command.ArgsUsage, "["), "NAME"):
		found = runningNames()
	}
	for _, word := range found {
		if strings.HasPrefix(word, typed) {
			fmt.Fprintln(app.Writer, word)
		}
	}
}

// runningNames gives none if there is no cluster, or it is too slow for a key press.
func runningNames() (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	lister := cli.App{Flags: clientFlags(), Action: withClient(func(c *cli.Context, client *api.Client) error {
		all, err := client.List(c.Context)
		for _, status := range all {
			names = append(names, status.Name)
		}
		return err
	})}
	_ = lister.RunContext(ctx, []string{"gale"})
	return names
}
