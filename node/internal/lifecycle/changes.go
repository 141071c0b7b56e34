package lifecycle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// maxFilesNamed is how many changed files a plan names.
const maxFilesNamed = 10

// changes has a sentence for each difference between two versions that differ. The only values that it shows are numbers which a status has too.
func changes(before, after contents) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if programsChange(before.Version, after.Version) {
		say("The program changes.")
	}
	if !slices.Equal(before.Args, after.Args) {
		say("The program's arguments change.")
	}
	lines = append(lines, sourceChanges(before, after)...)
	lines = append(lines, configChanges("Config", before.Topology.Config, after.Topology.Config)...)
	for _, c := range before.Topology.Components {
		if after.Topology.Component(c.ID) == nil {
			say("The %s %q is removed.", c.Kind, c.ID)
		}
	}
	lines = append(lines, additions(&before.Topology, &after.Topology)...)
	for i := range after.Topology.Components {
		now := &after.Topology.Components[i]
		was := before.Topology.Component(now.ID)
		if was == nil {
			continue
		}
		subject, said := fmt.Sprintf("In %q,", now.ID), len(lines)
		if before.options != nil && after.options != nil {
			for _, d := range differences(before.options[now.ID], after.options[now.ID]) {
				say("%s option %s %s.", subject, d.key, d.verb)
			}
		}
		lines = append(lines, componentChanges(subject, was, now)...)
		if len(lines) == said && !equalJSON(was, now) {
			say("%s the declaration changes.", subject)
		}
	}
	if len(lines) == 0 {
		say("The topology's declaration changes.")
	}
	return lines
}

func additions(before, after *conf.Topology) (lines []string) {
	for _, c := range after.Components {
		if before.Component(c.ID) == nil {
			lines = append(lines, fmt.Sprintf("The %s %q is added.", c.Kind, c.ID))
		}
	}
	return lines
}

func sourceChanges(before, after contents) (lines []string) {
	if before.files != nil && after.files != nil {
		files := differences(before.files, after.files)
		for _, d := range files[:min(len(files), maxFilesNamed)] {
			lines = append(lines, fmt.Sprintf("The file %s %s.", d.key, d.verb))
		}
		if len(files) > maxFilesNamed {
			lines = append(lines, fmt.Sprintf("In all, %d files differ.", len(files)))
		}
	} else if before.Archive != after.Archive {
		lines = append(lines, "The uploaded files change.")
	}
	if before.Source == nil || after.Source == nil {
		return lines
	}
	if !slices.Equal(before.Source.Includes, after.Source.Includes) {
		lines = append(lines, "What the file includes changes.")
	}
	for _, d := range differences(before.Source.Values, after.Source.Values) {
		lines = append(lines, fmt.Sprintf("The value of ${%s} %s.", d.key, d.verb))
	}
	return lines
}

func parallelismOf(c *conf.Component) string {
	if c.Auto {
		return "auto"
	}
	return fmt.Sprint(c.Parallelism)
}

func componentChanges(subject string, was, now *conf.Component) (lines []string) {
	for _, part := range []struct {
		what     string
		was, now any
	}{
		{fmt.Sprintf("parallelism changes from %s to %s", parallelismOf(was), parallelismOf(now)), parallelismOf(was), parallelismOf(now)},
		{fmt.Sprintf("tasks change from %s to %s", numberOrUnset(was.Tasks), numberOrUnset(now.Tasks)), was.Tasks, now.Tasks},
		{"the inputs or their groupings change", was.Inputs, now.Inputs},
		{"the output streams or their fields change", was.Streams, now.Streams},
		{"the placement changes", was.On, now.On},
	} {
		if !equalJSON(part.was, part.now) {
			lines = append(lines, fmt.Sprintf("%s %s.", subject, part.what))
		}
	}
	return append(lines, configChanges(subject+" config", was.Config, now.Config)...)
}

func configChanges(subject string, before, after conf.Config) (lines []string) {
	for _, d := range differences(before, after) {
		was, _ := before.Public()[d.key].(json.Number)
		now, _ := after.Public()[d.key].(json.Number)
		if was != "" && now != "" {
			d.verb += fmt.Sprintf(" from %s to %s", was, now)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s.", subject, d.key, d.verb))
	}
	return lines
}

type difference struct{ key, verb string }

// differences lists the keys in which two maps differ, in order.
func differences[M ~map[string]V, V any](before, after M) (found []difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		was, had := before[key]
		now, has := after[key]
		switch {
		case !had:
			found = append(found, difference{key, "is added"})
		case !has:
			found = append(found, difference{key, "is removed"})
		case !equalJSON(was, now):
			found = append(found, difference{key, "changes"})
		}
	}
	return found
}

func equalJSON(a, b any) bool { return bytes.Equal(encoded(a), encoded(b)) }

// stateFates sorts the bolts that have managed state by what a version does with it. Those in added have none yet.
func stateFates(ledger conf.Ledger, next *conf.Topology) (kept, dropped, added []string) {
	after := ledger.For(next).Slots
	for _, slot := range ledger.Slots {
		switch stays := slices.ContainsFunc(after, func(s conf.Slot) bool { return s.ID == slot.ID }); {
		case slot.Incidental():
		case stays:
			kept = append(kept, slot.Component)
		default:
			dropped = append(dropped, slot.Component)
		}
	}
	for _, c := range next.Components {
		if c.KeepsState() && !slices.Contains(kept, c.ID) && !slices.Contains(dropped, c.ID) {
			added = append(added, c.ID)
		}
	}
	return slices.Compact(kept), slices.Compact(dropped), added
}

// stateNotes says what a version does with the state and positions under its name. Old is empty if nothing runs.
func stateNotes(kept fsm.Kept, old, next *conf.Topology) (notes []string) {
	say := func(format string, ids ...string) {
		for _, id := range ids {
			notes = append(notes, fmt.Sprintf(format, id))
		}
	}
	stays, dropped, added := stateFates(kept.Ledger, next)
	say("The state of %q is kept.", stays...)
	if len(kept.Ledger.Shards) > 0 {
		say("The state of %q is dropped.", dropped...)
	}
	say("The state of %q starts from empty.", added...)
	for _, id := range slices.Sorted(maps.Keys(kept.Positions)) {
		switch c := next.Component(id); {
		case len(kept.Positions[id]) == 0:
		case c != nil && c.Kind == conf.Spout:
			say("The positions of %q are kept.", id)
		case old.Component(id) != nil:
			say("The positions of %q are dropped.", id)
		}
	}
	return append(notes, kept.Ledger.Uncovered(next)...)
}

// memoryFates sorts the components that go on into a new version, and are not marked stateless, by whether they keep managed state.
// Whether one that does has anything in plain memory too cannot be known.
func memoryFates(ledger conf.Ledger, old, next *conf.Topology) (lostMemory, keptState []string) {
	stays, _, _ := stateFates(ledger, next)
	for _, id := range old.WithMemory() {
		if slices.Contains(stays, id) {
			keptState = append(keptState, id)
		} else if next.Component(id) != nil {
			lostMemory = append(lostMemory, id)
		}
	}
	return lostMemory, keptState
}
