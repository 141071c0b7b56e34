package main

import (
	"embed"
	"fmt"

	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/scripts/campaign/verdict"
)

//go:embed sift.py
var scripts embed.FS

// addRewound counts in state alone, which a rewind takes back too. It keeps every number, so its state soon outgrows its cache.
func addRewound(t *topology.Topology, numbers topology.Input[topology.Tuple]) {
	sifted := multilang.AddBolt(t, "sift", 1, multilang.Command{Args: []string{"python3", "sift.py"}, Files: scripts}, numbers).Outputs("n", "key")
	seen := topology.NewValue[string]("seen")
	fresh := topology.AddFunc(t, "keep", topology.Auto, func(in number, out *topology.Out[number]) error {
		if _, repeated := seen.Get(out); repeated { // the count then shows it
			out.Emit(in)
		}
		seen.Set(out, fmt.Sprintf("%0100d", in.N))
		out.Emit(in)
		return nil
	}, topology.As[number](sifted.Stream).Fields("n")).Keeps(seen)
	tallies := topology.NewValue[verdict.Tally]("tally")
	topology.AddFunc(t, "count", 2, func(in number, out *topology.Out[topology.None]) error {
		tallies.Edit(out).Add(in.N)
		return nil
	}, fresh.Fields("key")).Keeps(tallies)
}
