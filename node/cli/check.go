package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/node/internal/program"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Usage:       "validate a topology, and print its graph and guarantee",
		ArgsUsage:   topologyUsage,
		Description: "A file with a ${SECRET-NAME} is uploaded and checked by the cluster, unless there is no --addr and each secret has a local value.",
		Flags:       clientFlags(append(topologyFlags(), jsonFlag())...),
		Action:      checkTopology,
	}
}

func checkTopology(c *cli.Context) error {
	p, err := loadTopology(c, program.Options{ForCluster: true})
	if err != nil {
		return err
	}
	defer p.Close()
	if p.Source.NeedsSecrets() {
		if err := describeWithSecrets(c, p); err != nil {
			return err
		}
	}
	return show(c, checkedOf(&p.Topology, p.Conceal), printChecked)
}

// describeWithSecrets takes the secrets' local values if no cluster is named and all are there, and otherwise asks the cluster.
func describeWithSecrets(c *cli.Context, p *program.Program) error {
	var lacking error
	if c.String("addr") == "" {
		if _, lacking = flux.NewSource(p.Source.File, c.String("filter"), os.LookupEnv); lacking == nil {
			local, err := loadTopology(c, program.Options{})
			if err != nil {
				return err
			}
			p.Topology = local.Topology
			return local.Close()
		}
	}
	found := false
	err := withClient(func(c *cli.Context, client *api.Client) error {
		found = true
		_, _, _, err := upload(c, client, p)
		return err
	})(c)
	if !found {
		return errors.Join(lacking, err)
	}
	return err
}

// checked is what check shows of a topology. Config, which may hold secrets, is left out.
type checked struct {
	Name           string             `json:"name"`
	Guarantee      conf.Guarantee     `json:"guarantee"`
	GuaranteeLimit string             `json:"guarantee_limit,omitempty"`
	Components     []checkedComponent `json:"components"`
}

type checkedComponent struct {
	conf.Component
	Pinned bool `json:"pinned"`
	// FusedInto names the bolt in whose goroutines it runs, if any.
	FusedInto string `json:"fused_into,omitempty"`
	// Revises says when its rows are revised, and RejectsRevisions that it gets some which it does not take.
	Revises          conf.Revising `json:"revises,omitempty"`
	RejectsRevisions bool          `json:"rejects_revisions,omitempty"`
}

func checkedOf(t *conf.Topology, conceal func(string) string) checked {
	result := checked{Name: t.Name}
	result.Guarantee, result.GuaranteeLimit = t.Guarantee()
	fusion := t.Fusion()
	revising := t.Revising()
	for _, c := range t.Components {
		fusedInto := fusion[c.ID]
		c.Tasks, c.Config, c.LocalPaths = t.TaskCount(&c), nil, slices.Clone(c.LocalPaths)
		c.Parallelism = min(c.Parallelism, c.Tasks)
		c.Does = slices.Clone(c.Does)
		for i := range c.Does {
			c.Does[i] = conceal(c.Does[i])
		}
		for i := range c.LocalPaths {
			c.LocalPaths[i].Path = conceal(c.LocalPaths[i].Path)
		}
		result.Components = append(result.Components, checkedComponent{c, c.Pinned(), fusedInto, revising[c.ID], c.Taking() == "" && c.RevisedInputs(revising) != nil})
	}
	return result
}

func printChecked(w io.Writer, t checked) {
	line := func(format string, args ...any) { fmt.Fprintln(w, conf.Printable(fmt.Sprintf(format, args...))) }
	line("%s is valid", t.Name)
	for _, c := range t.Components {
		line("")
		line("%s %s, %s", c.Kind, c.ID, c.size())
		for _, in := range c.Inputs {
			grouping := string(in.Grouping)
			if len(in.Fields) > 0 {
				grouping += " (" + strings.Join(in.Fields, ", ") + ")"
			}
			if in.Grouping == conf.Shuffle && in.InOrder {
				grouping = "turns, keeping each key's order"
			}
			line("  from    %s%s, by %s", in.From, streamSuffix(in.Stream), grouping)
		}
		for _, does := range c.Does {
			line("  does    %s", does)
		}
		if c.FusedInto != "" {
			line("  fused   into %s", c.FusedInto)
		} else if slices.ContainsFunc(c.Inputs, func(in conf.Input) bool { return in.Grouping == conf.None }) {
			line("  fused   no: that needs one input, from a bolt with as many tasks and executors, and no cycle, pin or labels")
		}
		if c.RejectsRevisions {
			line("  takes   first rows only; a revision is stored as rejected")
		}
		if c.Revises != "" {
			line("  revises %s", map[conf.Revising]string{conf.WhenLate: "a row when a tuple for it comes late", conf.Always: "its rows as tuples come"}[c.Revises])
		}
		for _, s := range c.Streams {
			if !c.Implicit(s.Name) && len(s.Fields) > 0 {
				line("  emits   %s%s", fieldList(s), streamSuffix(s.Name))
			}
		}
		for _, path := range c.LocalPaths {
			if path.Listens {
				line("  listens %s", path.Path)
			} else if path.Written {
				line("  writes  %s", path.Path)
			} else {
				line("  reads   %s", path.Path)
			}
		}
		if where := c.where(); where != "" {
			line("  runs    %s", where)
		}
	}
	line("")
	if t.GuaranteeLimit != "" {
		line("guarantee: %s, because %s", t.Guarantee, t.GuaranteeLimit)
	} else {
		line("guarantee: %s", t.Guarantee)
	}
}

func streamSuffix(stream string) string {
	if stream == conf.DefaultStream {
		return ""
	}
	return " on stream " + stream
}

func (c checkedComponent) size() string {
	switch {
	case c.On.EveryNode:
		return "1 task a node"
	case c.Auto:
		return "sized by its load"
	case c.Tasks > c.Parallelism:
		return fmt.Sprintf("%d tasks in %s", c.Tasks, counted(c.Parallelism, "executor"))
	}
	return counted(c.Tasks, "task")
}

func (c checkedComponent) where() string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(c.On.Labels)) {
		labels = append(labels, key+"="+c.On.Labels[key])
	}
	switch {
	case c.On.EveryNode:
		return "on every node"
	case c.On.Any:
		return "on any node"
	case c.On.Node != "":
		return "pinned to node " + c.On.Node
	case len(labels) > 0 && c.Pinned:
		return "pinned to one node with " + strings.Join(labels, ", ")
	case len(labels) > 0:
		return "on nodes with " + strings.Join(labels, ", ")
	case c.Pinned:
		return "pinned to the node that takes the submit"
	}
	return ""
}

// fieldList names a stream's fields, each with its type if that is known.
func fieldList(s conf.Stream) string {
	var fields []string
	for _, field := range s.Fields {
		if t := s.Types[field]; t != "" {
			field += " (" + string(t) + ")"
		}
		fields = append(fields, field)
	}
	return strings.Join(fields, ", ")
}
