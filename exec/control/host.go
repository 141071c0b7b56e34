// Package control is what a worker and its node say to each other: how a worker program is started,
// and the Host that it then calls over a Unix socket.
package control

import (
	"context"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/stats"
)

// Host is all that one worker knows of its node. The worker retries every error with back-off,
// and shows its text in its tasks' reports.
type Host interface {
	// Orders returns the worker's orders once their Version differs from seen, which is 0 at first.
	Orders(ctx context.Context, seen uint64) (Orders, error)
	// Report takes the worker's report: at once, whenever its state changes, and several times a second.
	Report(ctx context.Context, report stats.Report) error
	// Positions returns all that a spout component has saved.
	Positions(ctx context.Context, component string) (conf.Positions, error)
	// SavePositions merges changes durably. It refuses a worker that no longer runs the task.
	SavePositions(ctx context.Context, change PositionChange) error
	// StoreRejected returns once the tuples are durable.
	StoreRejected(ctx context.Context, tuples []rejects.Record) error
	Transactions
	Storage
}

// Orders is the whole of what a worker should be doing.
type Orders struct {
	// Version is never 0, and differs whenever anything else here does, also across restarts of the node.
	Version    uint64          `json:"version,string"`
	Assignment conf.Assignment `json:"assignment"`
	// Endpoints holds, by worker id, what each worker of the topology last reported.
	Endpoints map[int]conf.Endpoint `json:"endpoints"`
	// Active lets spouts emit. Acks, replays' failures, ticks and bolts go on regardless.
	Active bool `json:"active"`
	// Switched names the last activate or deactivate, and rises with each.
	Switched uint64 `json:"switched,omitempty"`
	// Stop makes the worker close its tasks, save positions, report once more and exit, without draining.
	// A worker that is not in Assignment stops too.
	Stop bool `json:"stop"`
	// Attempt is set for a topology in transactions. Its id changes whenever the assignment or a worker's endpoint does.
	Attempt Attempt `json:"attempt,omitzero"`
	// Resend holds tuples that were set aside, to be given to their bolts again. Every worker gets the same
	// ones and takes those of its own tasks, each once for as long as it stays listed. Reports say how it went.
	Resend []rejects.Record `json:"resend,omitempty"`
	// Resending keeps the end of input from the bolts and their clocks still, since more is to come by Resend.
	Resending bool `json:"resending,omitempty"`
	// Memory is the bytes that the worker should keep within, or 0 if that is not known. Its cache of state follows it.
	Memory int `json:"memory,omitempty"`
	// Knobs holds what `gale set` has set, and TurnedKnobs lists all that it has set or reset.
	Knobs       map[string]string `json:"knobs,omitempty"`
	TurnedKnobs []string          `json:"turned_knobs,omitempty"`
}

// PositionChange is the positions of one spout task that moved.
type PositionChange struct {
	Component string         `json:"component"`
	Task      int            `json:"task"`
	Positions conf.Positions `json:"positions"`
}
