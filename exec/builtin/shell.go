package builtin

import (
	"os"
	"path/filepath"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/topology"
)

// resourcesFolder is where Storm's projects keep their scripts.
const resourcesFolder = "resources"

// shell is the type of every multilang component.
var shell = componentType{name: "command", emitsDirect: true, add: func(d *declaration) (a added, _ error) {
	if command := commandOf(d); d.Kind == conf.Spout {
		a = configure(d, withMarks(d, multilang.AddSpout(d.topology, d.ID, d.Parallelism, command)))
	} else if d.Shell.Stateful {
		a = configureBolt(d, withMarks(d, addStateful(d, command)))
	} else if d.Shell.Completes {
		a = configureBolt(d, withMarks(d, multilang.AddGatheringBolt(d.topology, d.ID, d.Parallelism, command)))
	} else {
		a = configureBolt(d, withMarks(d, multilang.AddBolt(d.topology, d.ID, d.Parallelism, command)))
	}
	for _, s := range d.Shell.Streams {
		topology.Side(a.emitter, topology.Named[topology.Tuple](s.Name), s.Fields...)
	}
	return a, nil
}}

func withMarks[I any](d *declaration, c *topology.Component[I, topology.Tuple]) *topology.Component[I, topology.Tuple] {
	if d.Shell.Revisions {
		c.TakesRevisions()
	}
	if d.Shell.Stateless {
		return c.Stateless()
	}
	return c
}

func addStateful(d *declaration, command multilang.Command) *topology.Component[topology.Tuple, topology.Tuple] {
	settings := d.Shell.State
	expiry := d.durationIn(settings, "expiry")
	lag := d.durationIn(settings, "lag")
	c := multilang.AddStatefulBolt(d.topology, d.ID, d.Parallelism, command, expiry).Key(settings.Get("by").Texts()...)
	if field := settings.Get("time"); field.IsSet() != settings.Get("lag").IsSet() {
		settings.Errorf("bolt %q: time and lag go together: a field, and how far out of order it may be, such as 30s", d.ID)
	} else if field.IsSet() {
		c.EventTime(field.Text(), lag)
	}
	return c
}

func commandOf(d *declaration) multilang.Command {
	command := multilang.Command{Args: d.Shell.Args, Env: d.Shell.Env}
	resources := filepath.Join(d.folder, resourcesFolder)
	switch info, err := os.Stat(resources); {
	case d.Shell.Dir.IsSet():
		command.Dir = d.existing(d.Shell.Dir)
	case d.Shell.InWorkerDir:
	case err == nil && info.IsDir():
		command.Dir = resources
	default:
		command.Dir = d.folder
	}
	if d.Shell.Requirements.IsSet() {
		command.Requirements = d.existing(d.Shell.Requirements)
	}
	return command
}

// existing returns a path that leads from the file's folder, and reports it if nothing is there.
func (d *declaration) existing(v flux.Value) string {
	path := v.Text()
	if !filepath.IsAbs(path) {
		path = filepath.Join(d.folder, path)
	}
	if _, err := os.Stat(path); err != nil {
		v.Errorf("%s %q: %v; a path leads from the topology's folder, and a cluster has only what was uploaded from there", d.Kind, d.ID, err)
	}
	return path
}
