package builtin

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/file"
)

// componentType is one value of `type`. The options that a file may give, and docs/components.md, come from it.
type componentType struct {
	kind    conf.Kind
	name    string
	summary string
	options []option
	emits   string
	// emitsDirect means that it can name the task that gets a tuple.
	emitsDirect bool
	add         func(*declaration) (added, error)
}

var types = slices.Concat(plainTypes, requestTypes, textTypes, serverTypes, statefulTypes, patternTypes, queryTypes, subscriptionTypes)

var plainTypes = []componentType{
	fileSpout,
	{
		kind: conf.Bolt, name: "print",
		summary: "Writes one JSON object a tuple and line to standard output, which on a cluster is the worker's log.",
		add: func(d *declaration) (added, error) {
			return configureBolt(d, file.AddPrint(d.topology, d.ID, d.Parallelism)), nil
		},
	},
	fileBolt,
}
