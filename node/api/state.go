package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
)

// Stored says where a topology's state and rejected tuples are.
type Stored struct {
	// Copies is the fewest live nodes that any of it is on.
	Copies       int `json:"copies"`
	WantedCopies int `json:"wanted_copies"`
	// State lists the nodes that hold each shard of its state or storage, and Rejected those that hold its rejected tuples.
	State    map[int][]string `json:"state,omitempty"`
	Rejected []string         `json:"rejected,omitempty"`
}

// Transactions says how a topology's transactions are going.
type Transactions struct {
	// Committed is the number of the last that changed anything.
	Committed uint64 `json:"committed"`
	// Copies is on how many live nodes all of the state is. It is below WantedCopies while another node is missing or is catching up.
	Copies       int    `json:"copies"`
	WantedCopies int    `json:"wanted_copies"`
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
	// More, in a scan, means that the key is large, and that the rest of its entries and items follow.
	More bool `json:"more,omitempty"`
}

// Get reads committed state, with one value for each field of the bolt's key. A value is taken as text or, if there is
// nothing for that, as JSON or an RFC 3339 time. A key with no state is an Error with status 404.
func (c *Client) Get(ctx context.Context, name, component string, key ...string) (KeyState, error) {
	return callTopology[KeyState](ctx, c, http.MethodGet, name, "/state/"+url.PathEscape(component)+"?"+url.Values{"key": key}.Encode(), nil)
}

// MaxScanLimit is the highest Limit of a scan.
const MaxScanLimit = 100_000

// ScanOptions chooses some of a bolt's keys.
type ScanOptions struct {
	// From and To are values for the first fields of the key, and are both included. They compare in gale's one order, so 9 is below 10.
	From, To []string
	// Limit, unless 0, gives only that many of the lowest keys, in order. With none they come in no order.
	Limit int
}

// Scan calls each with the committed state of a bolt's keys, and holds only one at a time. Commits go on meanwhile, so keys may be of different ones.
func (c *Client) Scan(ctx context.Context, name, component string, options ScanOptions, each func(KeyState) error) error {
	query := url.Values{"from": options.From, "to": options.To}
	if options.Limit != 0 {
		query.Set("limit", strconv.Itoa(options.Limit))
	}
	type line struct {
		KeyState
		Error string `json:"error"`
	}
	return stream(ctx, c, name, "/state/"+url.PathEscape(component)+"/keys?"+query.Encode(), func(l line) error {
		if l.Error != "" {
			return errors.New(l.Error)
		}
		return each(l.KeyState)
	})
}
