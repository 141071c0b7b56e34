// Gale runs stream topologies, on one machine or a cluster. See README.md.
package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/builtin"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/jvm"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuning"
	"github.com/gale/gale/node/cli"
)

func main() {
	if control.Launched() {
		topology.MainFrom(load)
	}
	go tuning.Run(context.Background())
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}

// load makes gale its own worker for a YAML file or a jar.
func load(source conf.Source) (*topology.Topology, error) {
	if filepath.Base(source.File) == java.TopologyFile {
		return jvm.Load(source)
	}
	return builtin.Load(source)
}
