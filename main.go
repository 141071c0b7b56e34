// Gale runs stream topologies, on one machine or a cluster. See README.md.
package main

import (
	"context"
	"os"

	"github.com/gale/gale/exec/builtin"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuning"
	"github.com/gale/gale/node/cli"
)

func main() {
	if control.Launched() {
		topology.MainFrom(builtin.Load) // gale is its own worker for a YAML file
	}
	go tuning.Run(context.Background())
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}
