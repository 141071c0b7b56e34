package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/node/api"
)

func callCommand() *cli.Command {
	return &cli.Command{
		Name:        "call",
		Usage:       "call a function that a topology serves, and print its answer",
		ArgsUsage:   "FUNCTION [ARGS]",
		Description: "ARGS is one text. With - it is read from standard input.",
		Flags:       clientFlags(),
		Action:      withClient(callFunction),
	}
}

func callFunction(c *cli.Context, client *api.Client) error {
	args := c.Args().Get(1)
	if args == "-" {
		input, err := io.ReadAll(io.LimitReader(c.App.Reader, control.MaxRequest+1))
		if err != nil {
			return err
		} else if len(input) > control.MaxRequest {
			return fmt.Errorf("standard input is longer than a call's limit of %d MiB", control.MaxRequest>>20)
		}
		args = string(input)
	}
	answer, err := client.Call(c.Context, c.Args().First(), args)
	if err == nil {
		_, err = fmt.Fprintln(c.App.Writer, strings.TrimSuffix(answer, "\n"))
	}
	return err
}
