package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// Secrets lists the cluster's secrets, without their values.
func (m *Manager) Secrets(ctx context.Context) ([]api.Secret, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	secrets, sources := []api.Secret{}, m.runningSources(state)
	for _, name := range slices.Sorted(maps.Keys(state.Secrets)) {
		secrets = append(secrets, m.describeSecret(state, name, sources))
	}
	return secrets, nil
}

// runningSources returns, by topology, the source of each run that uses secrets.
func (m *Manager) runningSources(state *fsm.State) map[string][]*conf.Source {
	sources := map[string][]*conf.Source{}
	for _, run := range state.Runs {
		if opened, err := run.Secrets(m.Keys()); err == nil && opened.Source.NeedsSecrets() {
			sources[run.Topology.Name] = append(sources[run.Topology.Name], opened.Source)
		}
	}
	return sources
}

func (m *Manager) describeSecret(state *fsm.State, name string, sources map[string][]*conf.Source) api.Secret {
	secret := api.Secret{Name: name, Time: state.Secrets[name].Time, UsedBy: []string{}}
	value, _ := state.Secrets[name].Open(name, m.Keys()) // one that does not open differs from every copy
	for _, topology := range slices.Sorted(maps.Keys(sources)) {
		uses := func(s *conf.Source) bool { return slices.Contains(s.Secrets, name) }
		if !slices.ContainsFunc(sources[topology], uses) {
			continue
		}
		secret.UsedBy = append(secret.UsedBy, topology)
		if slices.ContainsFunc(sources[topology], func(s *conf.Source) bool { return uses(s) && s.Values[conf.SecretPrefix+name] != value }) {
			secret.Outdated = append(secret.Outdated, topology)
		}
	}
	return secret
}

// SetSecret adds or replaces a secret. It changes no running topology.
func (m *Manager) SetSecret(ctx context.Context, name string, given api.SecretValue) (api.Secret, error) {
	if err := cmp.Or(conf.ValidateLabel("secret", name), checkSecret(given.Value)); err != nil {
		return api.Secret{}, failure(Invalid, "%v", err)
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return api.Secret{}, err
	}
	secret := fsm.SealSecret(name, given.Value, time.Now().UTC(), m.Keys().Issuer())
	if err := m.Log.Propose(ctx, fsm.SetSecret{Name: name, Secret: secret, Seen: state.Index}); err != nil {
		return api.Secret{}, err
	}
	if state, err = m.Log.Sync(ctx); err != nil {
		return api.Secret{}, err
	}
	return m.describeSecret(state, name, m.runningSources(state)), nil
}

func checkSecret(value string) error {
	switch {
	case value == "":
		return errors.New("the secret's value is empty")
	case len(value) > conf.MaxSecret:
		return fmt.Errorf("the secret's value is larger than the limit of %d KiB", conf.MaxSecret>>10)
	case strings.ContainsRune(value, utf8.RuneError) || strings.Contains(value, "\x00"): // JSON makes the first of any byte that is not UTF-8
		return errors.New("the secret's value is not UTF-8 text; encode it, as with base64")
	}
	return nil
}

// DeleteSecret removes a secret that no running topology uses.
func (m *Manager) DeleteSecret(ctx context.Context, name string, _ struct{}) (none struct{}, _ error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return none, err
	}
	if _, exists := state.Secrets[name]; !exists {
		return none, failure(NotFound, "the cluster has no secret %q; `gale secret list` shows those that it has", name)
	}
	if users := m.describeSecret(state, name, m.runningSources(state)).UsedBy; len(users) > 0 {
		return none, failure(Conflict, "the secret %q is in use by %s; first apply a version without it, or kill that", name, strings.Join(users, ", "))
	}
	return none, m.Log.Propose(ctx, fsm.DeleteSecret{Name: name, Seen: state.Index})
}

// Describe checks a version as a submit would, and returns what may be shown of it.
func (m *Manager) Describe(ctx context.Context, v api.Version) (_ api.Described, err error) {
	if v, err = m.withSecrets(ctx, v); err != nil {
		return api.Described{}, err
	}
	return api.Described{Topology: v.Topology.Public(), Warnings: v.Topology.Misspelt()}, concealed(checkVersion(v), v)
}

// withSecrets gives a version today's values of the secrets that it uses. No client could describe such a version, so this does.
func (m *Manager) withSecrets(ctx context.Context, v api.Version) (api.Version, error) {
	if !v.Source.NeedsSecrets() {
		return v, nil
	} else if err := checkCode(v); err != nil {
		return v, failure(Invalid, "%v", err)
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return v, err
	}
	source := *v.Source
	source.Values = map[string]string{}
	maps.Copy(source.Values, v.Source.Values)
	source.Plain = slices.DeleteFunc(slices.Clone(source.Plain), func(name string) bool { return strings.HasPrefix(name, conf.SecretPrefix) })
	var missing []string
	for _, name := range source.Secrets {
		if secret, exists := state.Secrets[name]; !exists {
			missing = append(missing, fmt.Sprintf("the cluster has no secret %q; `gale secret set %[1]s` gives it one", name))
		} else if source.Values[conf.SecretPrefix+name], err = secret.Open(name, m.Keys()); err != nil {
			return v, fmt.Errorf("open the secret %q: %w", name, err)
		}
	}
	if len(missing) > 0 {
		return v, failure(Conflict, "%s", strings.Join(missing, "\n"))
	}
	v.Source = &source
	described, err := m.DescribeFile(ctx, fsm.Code{Programs: v.Programs, Archive: v.Archive}, v.Args, v.Source)
	if err != nil {
		return v, concealed(failure(Invalid, "%v", err), v)
	}
	described.Name, described.Config = cmp.Or(v.Topology.Name, described.Name), described.Config.With(source.Config)
	v.Topology = described
	return v, concealed(checkNeeds(&v.Topology), v)
}

func checkNeeds(t *conf.Topology) error {
	if err := t.CheckNeeds(); err != nil {
		return failure(Invalid, "%v", err)
	}
	return nil
}

// concealed takes a version's sensitive values out of an error, since the caller may not have them to do so.
func concealed(err error, v api.Version) error {
	if err == nil {
		return nil
	}
	message := v.Source.Conceal(err.Error())
	if message == err.Error() {
		return err
	} else if failed, ok := errors.AsType[*Error](err); ok {
		return &Error{failed.Kind, message}
	} else if _, refused := errors.AsType[fsm.Refusal](err); refused {
		return fsm.Refusal(message)
	}
	return errors.New(message)
}

// secretsOf returns the secrets of a state that some topologies' versions use.
func (m *Manager) secretsOf(state *fsm.State, topologies ...string) map[string]fsm.Secret {
	used := map[string]fsm.Secret{}
	for _, topology := range topologies {
		for _, v := range state.History(topology) {
			opened, err := v.Secrets(m.Keys())
			if err != nil || opened.Source == nil {
				continue
			}
			for _, name := range opened.Source.Secrets {
				if secret, exists := state.Secrets[name]; exists {
					used[name] = secret
				}
			}
		}
	}
	return used
}

// restoreSecrets adds those of a backup's secrets that the cluster lacks, and returns their names.
func (m *Manager) restoreSecrets(ctx context.Context, state *fsm.State, saved map[string]fsm.Secret) (names []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		if _, exists := state.Secrets[name]; exists {
			continue
		}
		value, err := saved[name].Open(name, m.Keys())
		if err != nil {
			return names, failure(Conflict, "the secret %q cannot be opened: %v; start the cluster with the GALE_TOKEN that the backup was made under, or set that secret first", name, err)
		}
		if err := m.Log.Propose(ctx, fsm.SetSecret{Name: name, Secret: fsm.SealSecret(name, value, saved[name].Time, m.Keys().Issuer()), Seen: state.Index}); err != nil {
			return names, err
		}
		names = append(names, name)
	}
	return names, nil
}
