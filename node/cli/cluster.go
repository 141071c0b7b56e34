package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/daemon"
)

// tokenVariable is the only way to give a token: a flag would show in every user's process list.
const tokenVariable = "GALE_TOKEN"

func clusterCommands() []*cli.Command {
	return []*cli.Command{
		serverCommand(), tokenCommand(), secretCommand(), applyCommand(), submitCommand(), jarCommand(), nimbusCommand(), listCommand(), statusCommand(), rejectedCommand(), getCommand(), callCommand(), setCommand(),
		uiCommand(), topCommand(), logsCommand(), tapCommand(), traceCommand(), profileCommand(),
		activateCommand(), deactivateCommand(), rebalanceCommand(), swapCommand(), killCommand(),
		savepointCommand(), historyCommand(), rollbackCommand(), rewindCommand(),
		nodesCommand(), drainCommand(), removeCommand(), backupCommand(), restoreCommand(), recoverCommand(),
	}
}

func nodeDirFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "data-dir", EnvVars: []string{"GALE_DATA_DIR"}, DefaultText: daemon.DefaultDataDir(),
		Usage: "data `FOLDER` of a node on this machine, which holds its address and token",
	}
}

func nodeDir(c *cli.Context) string { return cmp.Or(c.String("data-dir"), daemon.DefaultDataDir()) }

// clientFlags returns a command's own flags, followed by those that withClient reads.
func clientFlags(own ...cli.Flag) []cli.Flag {
	return slices.Concat(own, []cli.Flag{
		&cli.StringFlag{Name: "addr", EnvVars: []string{"GALE_ADDR"}, Usage: "`HOST:PORT` of any node; the token comes from " + tokenVariable},
		nodeDirFlag(),
	})
}

// withClient makes an action of one that needs a cluster. What the user leaves out comes from this machine's node.
func withClient(action func(*cli.Context, *api.Client) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		address, token := c.String("addr"), os.Getenv(tokenVariable)
		if address == "" || token == "" {
			local, err := daemon.ReadIdentity(nodeDir(c))
			if err != nil && !errors.Is(err, fs.ErrNotExist) && token == "" {
				return fmt.Errorf("%w; set %s instead", err, tokenVariable)
			}
			address, token = cmp.Or(address, local.Address, daemon.DefaultBind), cmp.Or(token, local.Token)
		}
		if token == "" {
			return fmt.Errorf("no token: %s is not set, and %s holds no node of a cluster\n"+
				"Start one with `gale server`, pass a node's --data-dir, or set GALE_ADDR and %[1]s", tokenVariable, nodeDir(c))
		}
		client, err := api.NewClient(address, token)
		if err != nil {
			return err
		}
		return action(c, client)
	}
}

func waitFlag() cli.Flag {
	return &cli.Float64Flag{Name: "wait", Aliases: []string{"w"}, DefaultText: "the message time-out", Usage: "wait at most `SECS` for tuples in flight"}
}

// waitSecs reads waitFlag. It returns nil if the flag is not given.
func waitSecs(c *cli.Context) (secs *float64, err error) {
	if given := c.Float64("wait"); math.IsNaN(given) || math.IsInf(given, 0) {
		err = usageError{c.Command.Name, "-w needs a number of seconds"}
	} else if c.IsSet("wait") {
		secs = &given
	}
	return secs, err
}
