package multilang

import (
	"encoding/json"
	"maps"
	"strconv"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
)

// table is two levels of a context: by stream and then component, or the reverse.
type table map[string]map[string]any

func (t table) set(outer, inner string, value any) {
	if t[outer] == nil {
		t[outer] = map[string]any{}
	}
	t[outer][inner] = value
}

// handshake returns the first message to a child.
func handshake(task *topology.Task, pidDir string) ([]byte, error) {
	t := task.Topology()
	components := map[string]string{}
	for _, id := range task.Components() {
		for _, n := range task.TasksOf(id) {
			components[strconv.Itoa(n)] = id
		}
	}
	context := map[string]any{"taskid": task.ID(), "componentid": task.Component(), "task->component": components}
	maps.Copy(context, wiring(t, t.Component(task.Component())))
	defaults := conf.Config{conf.KeyTimeout: t.Settings().Timeout.Seconds(), conf.KeyDebug: false}
	config := defaults.With(task.Config()).With(conf.Config{"topology.name": t.Name})
	text, err := json.Marshal(map[string]any{"conf": config, "pidDir": pidDir, "context": context})
	return append(wire.ASCII(text), wire.End...), err
}

// wiring describes a component's streams. Those that gale adds to every component show only where they are read.
func wiring(t *conf.Topology, c *conf.Component) map[string]any {
	streams, outputs := []string{}, map[string][]string{}
	for _, s := range c.Streams {
		if !c.Implicit(s.Name) {
			streams, outputs[s.Name] = append(streams, s.Name), append([]string{}, s.Fields...)
		}
	}
	targets, sources, fields := table{}, table{}, table{}
	for _, consumer := range t.Components {
		for _, in := range consumer.Inputs {
			if in.From == c.ID && !c.Implicit(in.Stream) {
				targets.set(in.Stream, consumer.ID, grouping(in))
			}
		}
	}
	for _, in := range c.Inputs {
		sources.set(in.From, in.Stream, grouping(in))
		from := t.Component(in.From)
		for _, s := range from.Streams {
			if s.Name == in.Stream || !from.Implicit(s.Name) {
				fields.set(in.From, s.Name, append([]string{}, s.Fields...))
			}
		}
	}
	return map[string]any{
		"streams": streams, "stream->outputfields": outputs, "stream->target->grouping": targets,
		"source->stream->grouping": sources, "source->stream->fields": fields,
	}
}

var stormGroupings = map[conf.Grouping]string{
	conf.Shuffle: "SHUFFLE", conf.All: "ALL", conf.None: "NONE", conf.Direct: "DIRECT",
	conf.LocalOrShuffle: "LOCAL_OR_SHUFFLE", conf.PartialKey: "CUSTOM_SERIALIZED", conf.Custom: "CUSTOM_SERIALIZED",
}

func grouping(in conf.Input) map[string]any {
	if in.Grouping == conf.Fields || in.Grouping == conf.Global {
		return map[string]any{"type": "FIELDS", "fields": append([]string{}, in.Fields...)}
	}
	return map[string]any{"type": stormGroupings[in.Grouping]}
}
