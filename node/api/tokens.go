package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/transport"
)

// Token describes a limited token.
type Token struct {
	Name string         `json:"name"`
	Role transport.Role `json:"role"`
	// Time is when it was made. A role's shared token, which follows from the cluster's, has none.
	Time time.Time `json:"time,omitzero"`
	// Text is the token itself. Only the answer that makes it has that.
	Text string `json:"token,omitempty"`
}

// TokenOptions asks for a new limited token.
type TokenOptions struct {
	Name string         `json:"name"`
	Role transport.Role `json:"role"`
}

// Tokens lists the limited tokens that are valid, by name.
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	return call[[]Token](ctx, c, http.MethodGet, "tokens", nil)
}

// AddToken makes a limited token, which lasts until it is revoked or the cluster's token changes.
func (c *Client) AddToken(ctx context.Context, options TokenOptions) (Token, error) {
	return call[Token](ctx, c, http.MethodPost, "tokens", options)
}

// RevokeToken ends a limited token, and the sessions of the UI that it has opened.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	if err := conf.ValidateLabel("token", name); err != nil {
		return err
	}
	_, err := call[struct{}](ctx, c, http.MethodPost, "tokens/"+name+"/revoke", nil)
	return err
}
