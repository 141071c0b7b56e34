package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gale/gale/conf"
)

// Secret describes a value that the cluster keeps for ${SECRET-NAME}. No request gives the value.
type Secret struct {
	Name string `json:"name"`
	// Time is when it was last set.
	Time time.Time `json:"time"`
	// UsedBy lists the running topologies that use it. Those in Outdated still have an earlier value.
	UsedBy   []string `json:"used_by"`
	Outdated []string `json:"outdated,omitempty"`
}

// SecretValue is what a secret is to be.
type SecretValue struct {
	Value string `json:"value"`
}

// Secrets lists them by name.
func (c *Client) Secrets(ctx context.Context) ([]Secret, error) {
	return call[[]Secret](ctx, c, http.MethodGet, "secrets", nil)
}

// SetSecret adds or replaces one. A running topology gets the new value with its next version.
func (c *Client) SetSecret(ctx context.Context, name, value string) (Secret, error) {
	if err := conf.ValidateLabel("secret", name); err != nil {
		return Secret{}, err
	}
	return call[Secret](ctx, c, http.MethodPut, "secrets/"+name, SecretValue{value})
}

// DeleteSecret removes one that no running topology uses.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	if err := conf.ValidateLabel("secret", name); err != nil {
		return err
	}
	_, err := call[struct{}](ctx, c, http.MethodPost, "secrets/"+name+"/delete", nil)
	return err
}

// Described is what the cluster makes of a version.
type Described struct {
	// Topology has no config but gale's own settings.
	Topology conf.Topology `json:"topology"`
	Warnings []string      `json:"warnings,omitempty"`
}

// Describe checks an uploaded version, with the cluster's secrets in its topology file, and starts nothing.
func (c *Client) Describe(ctx context.Context, version Version) (Described, error) {
	return call[Described](ctx, c, http.MethodPost, "describe", version)
}
