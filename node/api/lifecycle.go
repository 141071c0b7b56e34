package api

import (
	"context"
	"net/http"

	"github.com/gale/gale/conf"
)

// Submission asks for a topology to be run.
type Submission struct {
	Version
	// Fresh discards the positions, state and rejected tuples kept under the name.
	Fresh bool `json:"fresh,omitempty"`
	// DropState allows a version that would drop or misread some of the state, and discards that.
	DropState bool `json:"drop_state,omitempty"`
	// DropPositions and KeepPositions say what a spout does whose start has changed, as in SwapOptions.
	DropPositions bool `json:"drop_positions,omitempty"`
	KeepPositions bool `json:"keep_positions,omitempty"`
	// Inactive holds its spouts back until Activate.
	Inactive bool `json:"inactive,omitempty"`
}

// Submit returns when the topology runs. If it cannot start, nothing of it is left running.
func (c *Client) Submit(ctx context.Context, submission Submission) (Status, error) {
	return call[Status](ctx, c, http.MethodPost, "topologies", submission)
}

// Switched says how far an activation or deactivation got.
type Switched struct {
	// Pending lists the workers that have not confirmed it. Each follows as soon as it can.
	Pending []int `json:"pending,omitempty"`
}

// Activate returns when a topology's workers let its spouts emit.
func (c *Client) Activate(ctx context.Context, name string) (Switched, error) {
	return callTopology[Switched](ctx, c, http.MethodPost, name, "/activate", nil)
}

// Deactivate returns when a topology's spouts have stopped emitting. Tuples in flight go on.
func (c *Client) Deactivate(ctx context.Context, name string) (Switched, error) {
	return callTopology[Switched](ctx, c, http.MethodPost, name, "/deactivate", nil)
}

// SwapOptions is the version that is to replace a running one, and how.
type SwapOptions struct {
	Version
	// WaitSecs is the longest wait for the old version's tuples in flight. Unset, it is that version's message time-out.
	WaitSecs *float64 `json:"wait_secs,omitempty"`
	// DropPositions allows a version that lacks a spout with saved positions, or changes its start, and discards them.
	DropPositions bool `json:"drop_positions,omitempty"`
	// KeepPositions lets a spout whose start has changed go on from its positions.
	KeepPositions bool `json:"keep_positions,omitempty"`
	// DropState allows a version that would drop or misread some of the state, and discards that.
	DropState bool `json:"drop_state,omitempty"`
	// NoTrial lets the new version take over whatever it does with its first tuples.
	NoTrial bool `json:"no_trial,omitempty"`
}

// RebalanceOptions says how to spread a topology anew. With none set, it is only placed afresh on the nodes that there are now.
type RebalanceOptions struct {
	// WaitSecs is the longest wait for tuples in flight. Unset, it is the message time-out.
	WaitSecs *float64 `json:"wait_secs,omitempty"`
	// Workers, unless 0, replaces topology.workers.
	Workers int `json:"workers,omitempty"`
	// Executors holds a new parallelism for each component named.
	Executors map[string]int `json:"executors,omitempty"`
}

// Swapped says how a swap or a rebalance ended.
type Swapped struct {
	// Status describes the new version.
	Status Status `json:"status"`
	// Drained means that the old one left no tuple in flight.
	Drained bool `json:"drained"`
	// Trial is set if the new version was to have one.
	Trial *conf.TrialResult `json:"trial,omitempty"`
	// LostMemory lists its components that are not known to be stateless, and keep no managed state. What they held in memory is gone.
	LostMemory []string `json:"lost_memory,omitempty"`
	// KeptState lists those that do keep managed state. They lose only what they held outside it, if anything.
	KeptState []string `json:"kept_state,omitempty"`
	// Restarted lists the spouts that read from a changed start.
	Restarted []string `json:"restarted,omitempty"`
	// ByHand says what a Swap did with each number that a rebalance had set.
	ByHand []string `json:"by_hand,omitempty"`
	// Savepoint is the label of the one that was taken before a swap. If none could be, Warnings says why.
	Savepoint string   `json:"savepoint,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// Uncovered says what each aggregate that the new version adds does not cover.
	Uncovered []string `json:"uncovered,omitempty"`
}

// Swap returns when the new version has taken over. If it cannot start, the old one runs on and has never paused.
// If it fails its trial, the old one starts again.
func (c *Client) Swap(ctx context.Context, name string, options SwapOptions) (Swapped, error) {
	return callTopology[Swapped](ctx, c, http.MethodPost, name, "/swap", options)
}

// Rebalance is a Swap to the same code, on new workers.
func (c *Client) Rebalance(ctx context.Context, name string, options RebalanceOptions) (Swapped, error) {
	return callTopology[Swapped](ctx, c, http.MethodPost, name, "/rebalance", options)
}

// KillOptions says how to end a topology.
type KillOptions struct {
	// WaitSecs is the longest wait for tuples in flight. Unset, it is the message time-out.
	WaitSecs *float64 `json:"wait_secs,omitempty"`
	// Purge discards the positions, state, savepoints and rejected tuples kept under the name, even if it is not running.
	Purge bool `json:"purge,omitempty"`
}

// Killed says how a topology ended.
type Killed struct {
	WasRunning bool `json:"was_running"`
	// Drained means that no tuple was left in flight.
	Drained bool `json:"drained"`
	// Unreached lists its nodes that did not answer. A worker that is alive on one stops when its daemon returns.
	Unreached []string `json:"unreached,omitempty"`
	// Warnings says what a purge could not remove from outside servers.
	Warnings []string `json:"warnings,omitempty"`
}

// Kill returns when the topology's workers have exited.
func (c *Client) Kill(ctx context.Context, name string, options KillOptions) (Killed, error) {
	return callTopology[Killed](ctx, c, http.MethodPost, name, "/kill", options)
}
