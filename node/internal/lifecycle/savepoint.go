package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// automaticPrefix begins the labels that gale gives.
const automaticPrefix = "auto-"

// A label has no colon, so none reads as a time.
var labelPattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]{0,63}$`)

// Savepoint keeps a topology as of now, under a label.
func (m *Manager) Savepoint(ctx context.Context, name string, options api.SavepointOptions) (api.Savepoint, error) {
	if !labelPattern.MatchString(options.Label) || strings.HasPrefix(options.Label, automaticPrefix) {
		return api.Savepoint{}, failure(Invalid, "the label %q must be 1 to 64 letters, digits, ., - or _, and start with a letter or digit but not with %s",
			options.Label, automaticPrefix)
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return api.Savepoint{}, err
	}
	id := transport.NewID()
	if err := m.save(ctx, state, fsm.BeginSavepoint{ID: id, Name: name, Label: options.Label}); err != nil {
		return api.Savepoint{}, err
	}
	state = m.Log.State()
	p, _ := state.Savepoint(id)
	return describeSavepoint(state, p, m.Alive()), nil
}

func (m *Manager) save(ctx context.Context, state *fsm.State, command fsm.BeginSavepoint) error {
	kept, err := keptUnder(state, command.Name)
	if err != nil {
		return err
	}
	command.Store = kept.Store
	if err := state.CheckSavepoint(command); err != nil {
		return err
	}
	return m.Shards.Save(context.WithoutCancel(ctx), command)
}

// saveAutomatic takes a savepoint that expires, and returns its label.
func (m *Manager) saveAutomatic(ctx context.Context, state *fsm.State, name, reason string, life time.Duration) (string, error) {
	id := transport.NewID()
	label := fmt.Sprintf("%s%s-%.8s", automaticPrefix, reason, id)
	return label, m.save(ctx, state, fsm.BeginSavepoint{ID: id, Name: name, Label: label, Expires: time.Now().UTC().Add(life)})
}

// saveBefore only warns of a failure, since the change may be the cure for it.
func (m *Manager) saveBefore(ctx context.Context, state *fsm.State, name, change string) (label string, warnings []string) {
	label, err := m.saveAutomatic(ctx, state, name, change, changeLife)
	if err != nil {
		return "", []string{fmt.Sprintf("no savepoint was taken before the %s: %s", change, strings.ReplaceAll(err.Error(), "\n", " "))}
	}
	return label, nil
}

// DeleteSavepoint deletes the one with a label.
func (m *Manager) DeleteSavepoint(ctx context.Context, name string, options api.SavepointOptions) (none struct{}, _ error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return none, err
	}
	p, err := labelled(state, name, options.Label)
	if err != nil {
		return none, err
	}
	return none, m.Log.Propose(ctx, fsm.DeleteSavepoint{ID: p.ID})
}

func labelled(state *fsm.State, name, label string) (fsm.Savepoint, error) {
	if _, err := keptUnder(state, name); err != nil {
		return fsm.Savepoint{}, err
	}
	for _, p := range state.SavepointsOf(name) {
		if p.Label == label {
			return p, nil
		}
	}
	return fsm.Savepoint{}, failure(NotFound, "%q has no savepoint %q; `gale history %[1]s` lists those that it has", name, label)
}

func describeSavepoint(state *fsm.State, p fsm.Savepoint, alive []string) api.Savepoint {
	isAlive := func(node string) bool { return slices.Contains(alive, node) && !state.Removed[node] }
	described := api.Savepoint{Label: p.Label, Time: p.Time, Expires: p.Expires, Copies: min(state.Copies(), p.Copies(isAlive))}
	described.Version, described.Hash = p.Stamp.Number, p.Stamp.Hash
	if state.Lost(p) {
		described.Unusable = "every copy of some of its state is gone"
	}
	for index := range conf.Shards {
		if shard, written := p.Ledger.Shards[index]; written && !slices.ContainsFunc(shard.Holders, isAlive) {
			described.Unusable = cmp.Or(described.Unusable, "some of its state is only on dead nodes: "+strings.Join(shard.Holders, ", "))
		}
	}
	return described
}
