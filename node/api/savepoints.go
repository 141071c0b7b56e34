package api

import (
	"context"
	"net/http"
	"time"
)

// Timeline is the past of a topology, oldest first.
type Timeline struct {
	Versions   []PastVersion `json:"versions"`
	Savepoints []Savepoint   `json:"savepoints"`
}

// PastVersion is one code and config that a topology was given. Versions count from 1.
type PastVersion struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Hash    string    `json:"hash"`
	Outcome string    `json:"outcome"`
	// RollsBackTo is the version that it is a copy of, if a rollback made it.
	RollsBackTo int `json:"rolls_back_to,omitempty"`
	// By names the token that made it: "admin" is the cluster's own.
	By string `json:"by,omitempty"`
	// Failure says why it did not start.
	Failure string `json:"failure,omitempty"`
}

// The outcomes of a version.
const (
	VersionStarting = "starting"
	VersionOnTrial  = "on trial"
	VersionRunning  = "running"
	VersionReplaced = "replaced"
	VersionKilled   = "killed"
	// VersionFailed never came into service.
	VersionFailed = "failed"
)

// Savepoint is a topology's state and positions at one commit.
type Savepoint struct {
	Label string    `json:"label"`
	Time  time.Time `json:"time"`
	// Version is that of the Timeline's Versions which was running, or 0 if none of them was.
	Version int `json:"version"`
	// Hash is that version's.
	Hash string `json:"hash,omitempty"`
	// Expires is set for an automatic one. It goes sooner if a disk needs the room.
	Expires time.Time `json:"expires,omitzero"`
	// Copies is on how many live nodes all of its state is.
	Copies int `json:"copies"`
	// Unusable says why there can be no rewind to it now.
	Unusable string `json:"unusable,omitempty"`
}

// SavepointOptions names a savepoint.
type SavepointOptions struct {
	Label string `json:"label"`
}

// Timeline lists the versions and savepoints of a topology that is running or was killed.
func (c *Client) Timeline(ctx context.Context, name string) (Timeline, error) {
	return callTopology[Timeline](ctx, c, http.MethodGet, name, "/timeline", nil)
}

// Savepoint keeps a topology's state and positions as of now, until DeleteSavepoint or a purge. It pauses nothing.
func (c *Client) Savepoint(ctx context.Context, name, label string) (Savepoint, error) {
	return callTopology[Savepoint](ctx, c, http.MethodPost, name, "/savepoints", SavepointOptions{Label: label})
}

// DeleteSavepoint deletes one, labelled or automatic.
func (c *Client) DeleteSavepoint(ctx context.Context, name, label string) error {
	_, err := callTopology[struct{}](ctx, c, http.MethodPost, name, "/savepoints/delete", SavepointOptions{Label: label})
	return err
}

// RewindOptions says where to take a topology back to, and what that may cost.
type RewindOptions struct {
	// To is a savepoint's label, or an RFC 3339 time, which stands for the last savepoint before it.
	To string `json:"to"`
	// DryRun only says what would happen.
	DryRun bool `json:"dry_run,omitempty"`
	// AllowDuplicates lets output be written again to a sink that only appends.
	AllowDuplicates bool `json:"allow_duplicates,omitempty"`
	// DropState lets a bolt start from empty if today's version of it cannot read the savepoint's state.
	DropState bool `json:"drop_state,omitempty"`
	// WaitSecs is the longest wait for tuples in flight. Unset, it is the message time-out.
	WaitSecs *float64 `json:"wait_secs,omitempty"`
}

// Effect is what a rewind does to one component, or to what that writes.
type Effect struct {
	Component string `json:"component"`
	Effect    string `json:"effect"`
	// Duplicates marks a sink that would hold some output twice.
	Duplicates bool `json:"duplicates,omitempty"`
}

// Rewound says what a rewind did, or would do.
type Rewound struct {
	To      Savepoint `json:"to"`
	Effects []Effect  `json:"effects"`
	// Rejected counts the tuples that were set aside since the savepoint, and are discarded because they come again.
	Rejected int `json:"rejected"`
	// Returning counts those that were resent since, and are stored again because the state loses what they did.
	Returning int `json:"returning,omitempty"`
	// Refusal is why a dry run's rewind would be refused.
	Refusal string `json:"refusal,omitempty"`
	// Savepoint is the label of the one that was taken just before.
	Savepoint string `json:"savepoint,omitempty"`
	// Status describes the topology, if it runs.
	Status   *Status  `json:"status,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Rewind gives today's code a savepoint's state and positions, and returns when it runs with them. If it fails, the topology is as it was.
// One that is not running stays so, and its next submit goes on from the savepoint.
func (c *Client) Rewind(ctx context.Context, name string, options RewindOptions) (Rewound, error) {
	return callTopology[Rewound](ctx, c, http.MethodPost, name, "/rewind", options)
}
