package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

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

// The leader tries a release again after a pause that doubles, and gives it up after releaseLife.
const firstReleasePause, longestReleasePause, releaseLife = 5 * time.Second, 5 * time.Minute, 30 * 24 * time.Hour

// release gives up what some versions hold and another does not, each by the latest version that has it. Each is recorded first,
// so that the leader finishes what this does not. The warnings say what that is, and the error what could not be recorded.
func (m *Manager) release(ctx context.Context, name string, versions []fsm.Version, kept *conf.Topology) (warnings []string, _ error) {
	ctx, passed := context.WithoutCancel(ctx), holdingsOf(kept)
	for _, v := range slices.Backward(versions) {
		secrets, err := v.Secrets(m.Keys())
		if err != nil {
			continue // its token has been retired, so a later version has run since
		}
		var owed []fsm.Release
		for _, h := range holdingsOf(&secrets.Topology) {
			if slices.Contains(passed, h) {
				continue
			}
			r := fsm.Release{Topology: name, Component: h.component, Holds: h.what, Version: v, Since: time.Now()}
			if err := m.Log.Propose(ctx, fsm.OweRelease{Release: r}); err != nil {
				return warnings, fmt.Errorf("the server of %q still keeps data for it: %w", h.component, err)
			}
			passed, owed = append(passed, h), append(owed, r)
		}
		if len(owed) == 0 {
			continue
		}
		if err := m.tryRelease(ctx, owed...); err != nil {
			for _, cause := range causesIn(err.Error()) {
				warnings = append(warnings, fmt.Sprintf("gale goes on trying to remove what version %d has left on a server: %s", v.Number, cause))
			}
		}
	}
	return warnings, nil
}

// tryRelease takes some of one version. Its error shows no secret.
func (m *Manager) tryRelease(ctx context.Context, owed ...fsm.Release) error {
	secrets, err := owed[0].Version.Secrets(m.Keys())
	if err != nil {
		return err
	}
	var components []string
	for _, r := range owed {
		components = append(components, r.Component)
	}
	secrets.Topology.Name = owed[0].Topology // a restore may have given it another
	if err := m.Release(ctx, owed[0].Version.Code, secrets, components); err != nil {
		return errors.New(secrets.Source.Conceal(err.Error()))
	}
	for _, r := range owed {
		_ = m.Log.Propose(ctx, fsm.EndRelease{Key: r.Key(), Since: r.Since}) // it is then only done again
	}
	return nil
}

// neededAgain reports whether a version that runs, is about to, or has been killed and may resume, holds the same thing.
func (m *Manager) neededAgain(state *fsm.State, r fsm.Release) bool {
	holds := func(t *conf.Topology) bool { return slices.Contains(holdingsOf(t), holding{r.Component, r.Holds}) }
	for _, run := range state.Runs {
		if run.Topology.Name == r.Topology && holds(&run.Topology) {
			return true
		}
	}
	return holds(m.lastTopology(state, r.Topology))
}

// RetryReleases runs on the leader, until ctx ends.
func (m *Manager) RetryReleases(ctx context.Context, logger *slog.Logger) {
	notBefore := map[string]time.Time{}
	for tick(ctx, scheduleTick) {
		maps.DeleteFunc(notBefore, func(_ string, t time.Time) bool { return time.Now().After(t) })
		for key, r := range m.Log.State().Releases {
			age := time.Since(r.Since)
			if _, waiting := notBefore[key]; waiting || age < firstReleasePause || ctx.Err() != nil {
				continue
			}
			var err error
			if !m.neededAgain(m.Log.State(), r) {
				err = m.tryRelease(ctx, r)
			}
			if age > releaseLife {
				_ = m.Log.Propose(ctx, fsm.EndRelease{Key: key, Since: r.Since}) // the next round tries again
			}
			if err != nil {
				logger.Warn("cannot remove what a topology has left on a server", "topology", r.Topology, "gives_up", r.Since.Add(releaseLife), "error", err)
			}
			notBefore[key] = time.Now().Add(min(age, longestReleasePause))
		}
	}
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
	warnings, err := m.release(ctx, ended.Topology.Name, slices.DeleteFunc(history, func(v fsm.Version) bool { return v.Number != ended.Stamp.Number }), kept)
	if err != nil {
		warnings = append(warnings, err.Error()+"; `gale kill --purge` removes that")
	}
	return warnings
}

// holds reports whether any version of a name keeps something on a server.
func (m *Manager) holds(state *fsm.State, name string) bool {
	return slices.ContainsFunc(state.History(name), func(v fsm.Version) bool {
		d, _ := m.recorded(v) // one that cannot be opened cannot be released
		return len(holdingsOf(&d.Topology)) > 0
	})
}
