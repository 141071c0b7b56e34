package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/internal/daemon"
)

func serverCommand() *cli.Command {
	var flags []cli.Flag
	for _, s := range daemon.Settings() {
		variable := []string{variableOf(s)}
		switch {
		case s.Many:
			flags = append(flags, &cli.StringSliceFlag{Name: s.Name, Usage: s.Usage, EnvVars: variable})
		case s.Switch:
			flags = append(flags, &cli.BoolFlag{Name: s.Name, Usage: s.Usage, EnvVars: variable})
		default:
			flags = append(flags, &cli.StringFlag{Name: s.Name, Usage: s.Usage, EnvVars: variable})
		}
	}
	return &cli.Command{
		Name:  "server",
		Usage: "run a node of a cluster",
		Flags: append(flags, &cli.StringFlag{
			Name: "config", EnvVars: []string{"GALE_CONFIG"}, Usage: "YAML `FILE` whose keys are these flags; flags and variables overrule it",
		}),
		Action: runServer,
	}
}

func variableOf(s daemon.Setting) string {
	return "GALE_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

func runServer(c *cli.Context) error {
	config, err := serverConfig(c)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	logger := slog.New(slog.NewTextHandler(c.App.ErrWriter, nil))
	return daemon.Run(ctx, config, logger, func(node daemon.Ready) { printReady(c.App.Writer, node) })
}

func serverConfig(c *cli.Context) (daemon.Config, error) {
	config := daemon.DefaultConfig()
	config.Token = os.Getenv(tokenVariable)
	given := map[string]bool{}
	for _, s := range daemon.Settings() {
		for _, value := range givenValues(c, s) {
			given[s.Name] = true
			if err := s.Set(&config, value); err != nil {
				return config, usageError{c.Command.Name, fmt.Sprintf("--%s (or %s): %v", s.Name, variableOf(s), err)}
			}
		}
	}
	if path := c.String("config"); path != "" {
		if err := config.ReadFile(path, func(name string) bool { return given[name] }); err != nil {
			return config, err
		}
	}
	return config, nil
}

// givenValues returns what the flag or the variable says. An empty one says nothing, as templates often leave them so.
func givenValues(c *cli.Context, s daemon.Setting) (values []string) {
	switch {
	case !c.IsSet(s.Name):
	case s.Switch:
		values = []string{strconv.FormatBool(c.Bool(s.Name))}
	case s.Many:
		values = c.StringSlice(s.Name)
	default:
		values = []string{c.String(s.Name)}
	}
	if len(values) == 1 && values[0] == "" {
		return nil
	}
	return values
}

func printReady(w io.Writer, node daemon.Ready) {
	how, dir := "is ready", ""
	if node.Founded {
		how = "founded a cluster"
	}
	if node.DataDir != daemon.DefaultDataDir() {
		dir = " --data-dir " + node.DataDir
	}
	fmt.Fprintf(w, "Node %s %s at %s. Its data is in %s.\n", node.Node, how, node.Address, node.DataDir)
	fmt.Fprintf(w, "  Run a topology:  gale submit TOPOLOGY%s\n", dir)
	fmt.Fprintf(w, "  Open the UI:     gale ui%s\n", dir)
	fmt.Fprintf(w, "  Get the token:   gale token%s\n", dir)
	fmt.Fprintf(w, "  Add a node:      GALE_TOKEN=… gale server --bind HOST:PORT --join %s\n", node.Address)
	if daemon.IsLoopback(node.Address) {
		fmt.Fprintln(w, loopbackAdvice)
	}
}

const loopbackAdvice = "The node listens on loopback only, so other machines cannot join it; for that, start it with --bind HOST:PORT."
