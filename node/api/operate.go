package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// DrainOptions says which way to move a node.
type DrainOptions struct {
	// Undo puts the node back into service.
	Undo bool `json:"undo,omitempty"`
}

// RemoveOptions says what a removal may cost.
type RemoveOptions struct {
	// DropState removes a dead node even if it has state that no live one has.
	DropState bool `json:"drop_state,omitempty"`
}

// Vacated says what a drain or a removal did to the topologies on a node.
type Vacated struct {
	// Node is its whole id.
	Node string `json:"node"`
	// LostMemory lists, by topology, the components that had tasks there and are not known to be stateless.
	LostMemory map[string][]string `json:"lost_memory,omitempty"`
	// Staying lists, by topology, the components that are pinned to it and run on.
	Staying map[string][]string `json:"staying,omitempty"`
	// Waiting lists, by topology, the components that have a task with nowhere to run.
	Waiting map[string][]string `json:"waiting,omitempty"`
	// Warnings says what else may have gone with it.
	Warnings []string `json:"warnings,omitempty"`
}

// Drain returns when a node's tasks have left it, apart from pinned ones. A node is named by its id, the start of that, or its address.
func (c *Client) Drain(ctx context.Context, node string, options DrainOptions) (Vacated, error) {
	return c.vacate(ctx, node, "/drain", options)
}

// Remove takes a dead or drained node out of the cluster for good, and returns when it has no vote.
func (c *Client) Remove(ctx context.Context, node string, options RemoveOptions) (Vacated, error) {
	return c.vacate(ctx, node, "/remove", options)
}

func (c *Client) vacate(ctx context.Context, node, action string, in any) (Vacated, error) {
	if node == "" {
		return Vacated{}, errors.New("the node's name is empty; give an id or an address from `gale nodes`")
	}
	return call[Vacated](ctx, c, http.MethodPost, "nodes/"+url.PathEscape(node)+action, in)
}

// WarningHeader says, in an answer that is a file, what the file may lack. Only a node of an earlier version has any to give.
const WarningHeader = "Gale-Warning"

// Backup writes the cluster's topologies, code, positions, state and rejected tuples, and says what may be missing.
// Secrets stay sealed by the token.
func (c *Client) Backup(ctx context.Context, to io.Writer) (warnings []string, err error) {
	return c.BackupWith(ctx, to, BackupOptions{})
}

// BackupOptions says what a backup is to hold.
type BackupOptions struct {
	// Only, if set, is the one topology to write.
	Only string
}

// BackupWith is Backup with options.
func (c *Client) BackupWith(ctx context.Context, to io.Writer, options BackupOptions) (warnings []string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+c.address+"/api/v1/backup?only="+url.QueryEscape(options.Only), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.respond(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if _, err := io.Copy(to, response.Body); err != nil {
		return nil, fmt.Errorf("copy the backup from the node at %s: %w", c.address, err)
	}
	return response.Header.Values(WarningHeader), nil
}

// Restored says what came back from a backup.
type Restored struct {
	// Names lists those whose positions, state and rejected tuples are back.
	Names []string `json:"names"`
	// Secrets lists those that the cluster lacked, and has now.
	Secrets []string `json:"secrets,omitempty"`
	// Started describes the topologies that run again, and Failed says by name why others do not.
	Started []Status          `json:"started"`
	Failed  map[string]string `json:"failed,omitempty"`
}

// Restore loads a backup into a cluster that has the same token, and none of its names in use.
// With inactive, every topology's spouts are held back.
func (c *Client) Restore(ctx context.Context, backup io.Reader, inactive bool) (restored Restored, err error) {
	return c.RestoreWith(ctx, backup, RestoreOptions{Inactive: inactive})
}

// RestoreOptions says what to take from a backup, and how.
type RestoreOptions struct {
	// Only, if set, is the one topology to restore.
	Only string
	// As, if set, is the name that it is to have. It needs Only, or a backup of one topology.
	As string
	// Inactive holds the spouts back.
	Inactive bool
	// AllowStale accepts sinks that could keep rows which are no longer true, since their spout cannot go back.
	AllowStale bool
}

// RestoreWith is Restore with options. If there are conflicts it restores nothing, and its error lists them all.
func (c *Client) RestoreWith(ctx context.Context, backup io.Reader, options RestoreOptions) (restored Restored, err error) {
	query := url.Values{"inactive": {fmt.Sprint(options.Inactive)}, "only": {options.Only}, "as": {options.As}, "allow_stale": {fmt.Sprint(options.AllowStale)}}
	err = c.send(ctx, http.MethodPost, "restore?"+query.Encode(), io.NopCloser(backup), &restored)
	return restored, err
}

// Rotation asks for a change of the cluster's token.
type Rotation struct {
	// Token is the new one, as `gale token --new` makes.
	Token string `json:"token"`
}

// Rotate returns when every node accepts the new token and no other. From then on this client is refused: make a new one.
func (c *Client) Rotate(ctx context.Context, token string) error {
	_, err := call[struct{}](ctx, c, http.MethodPost, "token", Rotation{Token: token})
	return err
}
