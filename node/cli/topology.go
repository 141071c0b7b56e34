package cli

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/internal/program"
)

// topologyUsage is the ArgsUsage of a command that takes a topology.
const topologyUsage = "TOPOLOGY " + programArgsUsage

// topologyFlags returns the flags that loadTopology reads.
func topologyFlags() []cli.Flag {
	return []cli.Flag{
		configurationFlag(), jarsFlag(),
		&cli.StringFlag{Name: "filter", Usage: "properties `FILE` with the values of a YAML file's ${placeholders}"},
		&cli.StringFlag{Name: "environment", Usage: "use this `ENV` of a streamparse project's config.json"},
	}
}

func configurationFlag() cli.Flag {
	return &cli.GenericFlag{Name: "c", Value: configFlag{}, Usage: "set the topology's config `KEY=VALUE`; may be repeated"}
}

// loadTopology loads the command's last argument, with the options that its flags add.
// The caller closes the program.
func loadTopology(c *cli.Context, options program.Options) (*program.Program, error) {
	args, _ := c.Context.Value(programArgsKey{}).([]string)
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM) // so that a build cleans up
	defer stop()
	options.Config, options.Args, options.Progress = conf.Config(c.Generic("c").(configFlag)), args, c.App.ErrWriter
	options.Filter, options.Environment, options.Libraries = c.String("filter"), c.String("environment"), librariesOf(c)
	if program.IsJar(c.Args().Get(c.NArg() - 1)) {
		main, p, err := captureJar(ctx, c, options)
		if err == nil {
			main.stop()
		}
		return p, err
	}
	p, err := program.Load(ctx, c.Args().Get(c.NArg()-1), options)
	if err == nil {
		printWarnings(c, p.Topology.Misspelt())
	}
	return p, err
}

func dropStateFlag() cli.Flag {
	return &cli.BoolFlag{Name: "drop-state", Usage: "let a bolt that cannot read its stored state start from empty, and drop that of bolts which are gone"}
}

// configFlag gathers -c flags. As in Storm, a value is JSON if it can be read so, and otherwise text.
type configFlag conf.Config

func (f configFlag) String() string { return "" }

func (f configFlag) Set(setting string) error {
	key, text, ok := strings.Cut(setting, "=")
	if key = strings.TrimSpace(key); !ok || key == "" {
		return errors.New("write it as KEY=VALUE")
	}
	f[key] = text
	if !json.Valid([]byte(text)) {
		return nil
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	f[key] = value
	return err
}
