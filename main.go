// Gale runs stream topologies, on one machine or a cluster. See README.md.
package main

import (
	"os"

	"github.com/gale/gale/node/cli"
)

func main() {
	os.Exit(cli.Main(os.Args, os.Stdout, os.Stderr))
}
