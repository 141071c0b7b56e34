package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Transactions says how a topology's transactions are going.
type Transactions struct {
	// Committed is the number of the last that changed anything.
	Committed uint64 `json:"committed"`
	// Copies is on how many live nodes all of the state is: 2, 1 while another node is wanted or is catching up, or 0.
	Copies       int    `json:"copies"`
	RollBacks    int    `json:"roll_backs"`
	LastRollBack string `json:"last_roll_back,omitempty"`
	// Paused says why nothing commits for now.
	Paused string `json:"paused,omitempty"`
}

// KeyState is what a bolt has committed for one key.
type KeyState struct {
	// Key is an object of the key's fields.
	Key json.RawMessage `json:"key"`
	// State is by the name of each state that has anything.
	State map[string]json.RawMessage `json:"state"`
}

// Get reads committed state, with one value for each field of the bolt's key. A value is taken as text or, if there is
// nothing for that, as JSON or an RFC 3339 time. A key with no state is an Error with status 404.
func (c *Client) Get(ctx context.Context, name, component string, key ...string) (KeyState, error) {
	return callTopology[KeyState](ctx, c, http.MethodGet, name, "/state/"+url.PathEscape(component)+"?"+url.Values{"key": key}.Encode(), nil)
}
