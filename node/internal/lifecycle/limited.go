package lifecycle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

type actorKey struct{}

// WithActor says whose token a command comes with.
func WithActor(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, name)
}

func actorOf(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return name
}

// Tokens lists the limited tokens that are valid.
func (m *Manager) Tokens(ctx context.Context) ([]api.Token, error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return nil, err
	}
	tokens := []api.Token{}
	for _, role := range transport.SharedRoles() {
		if !state.Revoked[m.sharedDigest(role)] {
			tokens = append(tokens, api.Token{Name: role.SharedName(), Role: role})
		}
	}
	for _, t := range state.Tokens {
		tokens = append(tokens, api.Token{Name: t.Name, Role: transport.Role(t.Role), Time: t.Time})
	}
	slices.SortFunc(tokens, func(a, b api.Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens, nil
}

func (m *Manager) sharedDigest(role transport.Role) string {
	return transport.Digest(m.Keys().Authority().Limited(role))
}

// AddToken makes a limited token with a name.
func (m *Manager) AddToken(ctx context.Context, options api.TokenOptions) (api.Token, error) {
	isShared := func(role transport.Role) bool { return role.SharedName() == options.Name }
	switch err := conf.ValidateLabel("token", options.Name); {
	case err != nil:
		return api.Token{}, failure(Invalid, "%v", err)
	case isShared(transport.Admin) || slices.ContainsFunc(transport.SharedRoles(), isShared):
		return api.Token{}, failure(Invalid, "%q is the name of one of the cluster's own tokens; choose another", options.Name)
	case !slices.Contains(transport.LimitedRoles(), options.Role):
		return api.Token{}, failure(Invalid, "the role is %.40q, but must be one of %s", options.Role, transport.LimitedRoles())
	}
	keys := m.Keys()
	token := api.Token{Name: options.Name, Role: options.Role, Time: time.Now().UTC(), Text: keys.Authority().NewLimited(options.Role)}
	stored := fsm.Token{Name: token.Name, Role: string(token.Role), Time: token.Time}
	if err := m.Log.Propose(ctx, fsm.AddToken{Digest: transport.Digest(token.Text), Token: stored, Issuer: keys.Issuer().Fingerprint()}); err != nil {
		return api.Token{}, err
	}
	return token, nil
}

// RevokeToken ends a limited token. This node refuses it from then on, and each other as soon as it hears from the leader.
func (m *Manager) RevokeToken(ctx context.Context, name string, _ struct{}) (none struct{}, _ error) {
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return none, err
	}
	digest, _ := state.TokenNamed(name)
	for _, role := range transport.SharedRoles() {
		if role.SharedName() == name {
			digest = m.sharedDigest(role)
		}
	}
	if name == transport.Admin.SharedName() {
		return none, failure(Invalid, "that is the cluster's own token, which `gale token --rotate` replaces")
	} else if digest == "" {
		return none, failure(NotFound, "there is no token named %q; `gale token --list` shows those that are valid", name)
	}
	if err := m.Log.Propose(ctx, fsm.RevokeToken{Digest: digest}); err != nil {
		return none, err
	}
	_, err = m.Log.Sync(ctx)
	return none, err
}
