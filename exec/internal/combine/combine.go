// Package combine aggregates a built-in's rows before they are exchanged, for a bolt that can merge partial aggregates.
//
// What a sender has gathered goes out before its barrier, so each transaction commits the same state as it would have.
// Only the results in between are left out, and so this is done only where nothing could see those.
package combine

import (
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
)

// Feature adds a sender to each outlet that may combine.
type Feature struct{}

func (Feature) Attach(t *task.Task) {
	w := t.Shared()
	for _, s := range t.Streams {
		for _, o := range s.Outlets {
			c, newCombiner := w.Flow.Layout.Component(o.Consumer), w.Program.Components[o.Consumer].Combiner
			// A user's bolt may ask where each emit went, revisions cannot be added up, and timers emit once the sums have gone.
			if newCombiner != nil && t.Component.Columnar && !w.Program.Components[t.Component.ID].Timed && s.Capture == nil && byKey(c, &c.Inputs[o.Input]) && unseen(w, c) {
				t.Extend(newSender(t, s.Stream, o, c.Key, newCombiner(s.Schema.Fields)))
			}
		}
	}
}

// byKey reports whether a tuple's task follows from the bolt's key alone.
func byKey(c *conf.Component, in *conf.Input) bool {
	return in.Grouping == conf.Global || in.Grouping == conf.Fields && within(in.Fields, c.Key)
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(field string) bool { return !slices.Contains(all, field) })
}

// unseen reports whether only a bolt's last result for each key in a transaction can matter: each consumer keeps just that, and no hook looks on.
func unseen(w *task.Worker, c *conf.Component) bool {
	layout := w.Flow.Layout
	return len(c.States) > 0 && !hooked(w.Topology, c) && !slices.ContainsFunc(layout.Consumers(c.ID), func(id string) bool {
		sink := layout.Component(id)
		keepsLast := w.Program.Components[id].KeepsLast && within(sink.Key, c.Key) && within(c.Key, sink.Key)
		return !keepsLast || hooked(w.Topology, sink) || len(layout.Consumers(id)) > 0
	})
}

func hooked(t *conf.Topology, c *conf.Component) bool {
	return t.SettingsOf(c).Debug || len(t.Config.With(c.Config).List(conf.KeyTaskHooks)) > 0
}
