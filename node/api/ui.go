package api

import (
	"context"
	"net/http"

	"github.com/gale/gale/transport"
)

// Invitation asks for a code by which one browser may sign in to the node that is asked.
type Invitation struct {
	// Role, if empty, is the token's own.
	Role transport.Role `json:"role,omitempty"`
}

// SignInCode works once, and for a few minutes.
type SignInCode struct {
	Code string `json:"code"`
}

// Session tells a page what it may offer.
type Session struct {
	Role transport.Role `json:"role"`
	// Local marks `gale run` without nodes, which has figures, logs, taps, traces and knobs, but no other commands.
	Local bool `json:"local"`
}

// Controls lists what can be set or looked up in a topology.
type Controls struct {
	// Knobs is null for a key that `gale set` has not set.
	Knobs map[string]*string `json:"knobs"`
	// StateKeys holds the fields of the key of each bolt with managed state.
	StateKeys map[string][]string `json:"state_keys"`
}

// Invite returns a code to sign in with.
func (c *Client) Invite(ctx context.Context, invitation Invitation) (SignInCode, error) {
	return call[SignInCode](ctx, c, http.MethodPost, "invitations", invitation)
}

// Address returns the HOST:PORT of the client's node.
func (c *Client) Address() string { return c.address }
