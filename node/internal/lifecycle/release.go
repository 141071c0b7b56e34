package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// holding is something that a component keeps on a server.
type holding struct{ component, what string }

func holdingsOf(t *conf.Topology) (all []holding) {
	for _, c := range t.Components {
		if c.Holds != "" {
			all = append(all, holding{c.ID, c.Holds})
		}
	}
	return all
}

// release gives up what some versions hold and another does not, each by the latest version that has it. It returns what could not be.
// It does not stop when its caller does, since nothing would try again.
func (m *Manager) release(ctx context.Context, versions []fsm.Version, kept *conf.Topology) (warnings []string) {
	passed := holdingsOf(kept)
	for _, v := range slices.Backward(versions) {
		secrets, err := v.Secrets(m.Keys())
		if err != nil {
			continue // its token has been retired, so a later version has run since
		}
		var components []string
		for _, h := range holdingsOf(&secrets.Topology) {
			if !slices.Contains(passed, h) {
				passed, components = append(passed, h), append(components, h.component)
			}
		}
		if len(components) == 0 {
			continue
		}
		if err := m.Release(context.WithoutCancel(ctx), v.Code, secrets, components); err != nil {
			for _, cause := range causesIn(secrets.Source.Conceal(err.Error())) {
				warnings = append(warnings, fmt.Sprintf("version %d has left something on a server: %s", v.Number, cause))
			}
		}
	}
	return warnings
}

// causesIn gives each of some joined errors one line. An indented line belongs to the one before.
func causesIn(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\n\t", " "), "\n")
}

// stillHeld warns of what a topology that is stopped keeps on servers, since a replication slot can fill a database's disk.
func stillHeld(t *conf.Topology) (warnings []string) {
	for _, h := range holdingsOf(t) {
		warnings = append(warnings, fmt.Sprintf("the server of %q keeps data for it, which may grow until the next submit or `gale kill %s --purge`", h.component, t.Name))
	}
	return warnings
}

func (m *Manager) releaseRun(ctx context.Context, ended fsm.Run, kept *conf.Topology) (warnings []string) {
	history := slices.Clone(m.Log.State().History(ended.Topology.Name))
	return m.release(ctx, slices.DeleteFunc(history, func(v fsm.Version) bool { return v.Number != ended.Stamp.Number }), kept)
}

// holds reports whether any version of a name keeps something on a server.
func (m *Manager) holds(state *fsm.State, name string) bool {
	return slices.ContainsFunc(state.History(name), func(v fsm.Version) bool {
		d, _ := m.recorded(v) // one that cannot be opened cannot be released
		return len(holdingsOf(&d.Topology)) > 0
	})
}
