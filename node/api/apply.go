package api

import (
	"context"
	"net/http"
)

// DeployOptions says how Apply or Rollback brings a version in.
type DeployOptions struct {
	// DryRun only makes the Plan.
	DryRun bool `json:"dry_run,omitempty"`
	// WaitSecs, DropPositions, KeepPositions, DropState and NoTrial are as in SwapOptions.
	WaitSecs      *float64 `json:"wait_secs,omitempty"`
	DropPositions bool     `json:"drop_positions,omitempty"`
	KeepPositions bool     `json:"keep_positions,omitempty"`
	DropState     bool     `json:"drop_state,omitempty"`
	NoTrial       bool     `json:"no_trial,omitempty"`
	// Inactive holds the spouts back if the topology has to be submitted. One that runs stays as it is.
	Inactive bool `json:"inactive,omitempty"`
}

// ApplyOptions is the version that is to run.
type ApplyOptions struct {
	Version
	DeployOptions
}

// RollbackOptions chooses an earlier version.
type RollbackOptions struct {
	// To is its number. Unset, it is the last that ran before the latest, and differs from that.
	To int `json:"to,omitempty"`
	DeployOptions
}

// The actions of a Plan.
const (
	ActionSubmit = "submit"
	ActionSwap   = "swap"
	ActionNone   = "none"
)

// Plan says what a version changes. It shows no value that may be a secret.
type Plan struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	// From is the version that runs, if one does. RollsBackTo is the one that a rollback has chosen.
	From        int `json:"from,omitempty"`
	RollsBackTo int `json:"rolls_back_to,omitempty"`
	// Version and Hash are those of what runs afterwards.
	Version int    `json:"version"`
	Hash    string `json:"hash"`
	// Inactive means that its spouts are held back afterwards.
	Inactive bool `json:"inactive,omitempty"`
	// Changes has a sentence for each difference in code, components, options and config.
	Changes []string `json:"changes,omitempty"`
	// State says what becomes of state and positions, and ByHand of each number that a rebalance has set.
	State  []string `json:"state,omitempty"`
	ByHand []string `json:"by_hand,omitempty"`
	// Refusal says why it cannot be carried out. Only a dry run has one; any other fails with it.
	Refusal string `json:"refusal,omitempty"`
}

// Deployed says how an Apply or a Rollback ended. After a dry run it has only the Plan.
type Deployed struct {
	Plan
	// Status describes what runs now. Swapped is set if that took a swap.
	Status  *Status  `json:"status,omitempty"`
	Swapped *Swapped `json:"swapped,omitempty"`
}

// Apply submits a version, swaps to it, or changes nothing if the same code and config run already.
// It first waits for any submit, swap or kill of that name which is under way.
func (c *Client) Apply(ctx context.Context, name string, options ApplyOptions) (Deployed, error) {
	return callTopology[Deployed](ctx, c, http.MethodPost, name, "/apply", options)
}

// Rollback is an Apply of an earlier version's code and config, with today's state and positions.
func (c *Client) Rollback(ctx context.Context, name string, options RollbackOptions) (Deployed, error) {
	return callTopology[Deployed](ctx, c, http.MethodPost, name, "/rollback", options)
}
