package httpapi

import (
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport"
)

// Access knows which tokens are valid.
type Access struct {
	Keys func() *transport.Keyring
	// State has the named and the revoked tokens. It returns nil until the node has caught up with its cluster,
	// and until then only the cluster's own token is valid. A local run leaves it unset.
	State func() *fsm.State
}

// holder is whoever has a token, or a session that a token opened. The zero value is nobody.
type holder struct {
	Role transport.Role `json:"role"`
	Name string         `json:"name,omitempty"`
	// Token is the digest of a limited token.
	Token string `json:"token,omitempty"`
}

// followerLag is the usual most by which a node's state is behind the leader's.
const followerLag = 250 * time.Millisecond

func (a Access) state() *fsm.State {
	if a.State == nil {
		return new(fsm.State)
	}
	return a.State()
}

// Valid reports whether a token has any role.
func (a Access) Valid(token string) bool { return a.holderOf(token).Role != "" }

func (a Access) holderOf(token string) holder {
	role := a.Keys().RoleOf(token)
	if role == transport.Admin {
		return holder{Role: role, Name: role.SharedName()}
	}
	state, digest := a.state(), transport.Digest(token)
	switch {
	case state == nil || state.Revoked[digest]:
		return holder{}
	case role != "":
		return holder{role, role.SharedName(), digest}
	}
	if named, ok := state.Tokens[digest]; ok {
		return holder{transport.Role(named.Role), named.Name, digest}
	}
	return holder{}
}

// admit is holderOf for a new request, whose token another node may have made a moment ago.
func (a Access) admit(token string) holder {
	h := a.holderOf(token)
	if h.Role != "" || !a.Keys().Authority().Pins(token) {
		return h
	}
	time.Sleep(followerLag)
	return a.holderOf(token)
}

// stands reports whether the token that opened a session has not been revoked.
func (a Access) stands(h holder) bool {
	state := a.state()
	return h.Token == "" || state != nil && !state.Revoked[h.Token]
}

// refusal says why a token is not valid.
func (a Access) refusal(token string) error {
	switch state := a.state(); {
	case state == nil && a.Keys().Authority().Pins(token):
		return errNotCaughtUp
	case state != nil && state.Revoked[transport.Digest(token)]:
		return errRevoked
	}
	return errNoToken
}
