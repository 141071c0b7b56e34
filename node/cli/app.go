// Package cli is gale's command line, one file a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
)

// Exit statuses.
const (
	statusFailed = 1
	statusUsage  = 2
)

// Main runs the command that args give, as os.Args would, and returns the exit status.
// A command handles signals itself, writes to its App's writers, and declares its arguments in ArgsUsage.
func Main(args []string, stdout, stderr io.Writer) int {
	app := &cli.App{
		Name:           "gale",
		Usage:          "run stream topologies, on one machine or a cluster",
		Writer:         stdout,
		ErrWriter:      stderr,
		Commands:       slices.Concat([]*cli.Command{newCommand(), runCommand(), checkCommand()}, clusterCommands(), []*cli.Command{completionCommand(), versionCommand()}),
		ExitErrHandler: func(*cli.Context, error) {},
	}
	for _, command := range app.Commands {
		command.HideHelpCommand = true // or a topology could not be named help
		command.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return usageError{command.Name, err.Error()} }
	}
	err := dispatch(app, args[1:])
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "gale:", printableLines(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		return statusUsage
	}
	return statusFailed
}

func dispatch(app *cli.App, args []string) error {
	if len(args) == 0 || isHelpFlag(args[0]) {
		args = []string{"help"}
	}
	if args[0] == completeCommand {
		complete(app, args[1:])
		return nil
	}
	if args[0] == "--version" {
		args = slices.Concat([]string{"version"}, args[1:])
	}
	if args[0] == "help" {
		if len(args) == 1 || args[1] == "help" {
			return app.Run([]string{app.Name, "help"})
		}
		args = []string{args[1], "--help"}
	}
	command := app.Command(args[0])
	if command == nil {
		var names []string
		for _, c := range app.Commands {
			names = append(names, c.Name)
		}
		return usageError{message: fmt.Sprintf("unknown command %q; %s", args[0], conf.Suggest(args[0], names))}
	}
	line, err := parseLine(command, args[1:])
	if err != nil {
		return usageError{command.Name, err.Error()}
	}
	ctx := context.WithValue(context.Background(), programArgsKey{}, line.programArgs)
	return app.RunContext(ctx, slices.Concat([]string{app.Name, command.Name}, line.flags, []string{"--"}, line.arguments))
}

// usageError is a mistake in the command line itself.
type usageError struct{ command, message string }

func (e usageError) Error() string {
	if e.command == "" {
		return e.message + "\nSee `gale help`."
	}
	return fmt.Sprintf("%s\nSee `gale help %s`.", e.message, e.command)
}
