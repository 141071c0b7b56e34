// Package api is a gale cluster's HTTP API: its types, and a client.
package api

import (
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/stats"
)

// The statuses of a node.
const (
	Alive = "alive"
	Dead  = "dead"
	// Drained is out of service, whether it is alive or not.
	Drained = "drained"
)

// Node is a member of the cluster.
type Node struct {
	ID string `json:"id"`
	// Address is the HOST:PORT that it advertises.
	Address string `json:"address"`
	Status  string `json:"status"`
	Voter   bool   `json:"voter"`
	Leader  bool   `json:"leader"`
	// Trouble says why it gets no work for now, such as a full disk.
	Trouble string `json:"trouble,omitempty"`
	// Platform is GOOS/GOARCH.
	Platform string            `json:"platform"`
	Labels   map[string]string `json:"labels,omitempty"`
	Workers  int               `json:"workers"`
	// Capacity is what components may reserve of it in all.
	Capacity conf.Resources `json:"capacity,omitzero"`
}

// Version is a topology with its code, which must have been uploaded.
type Version struct {
	Topology conf.Topology `json:"topology"`
	// Programs holds the hash of a Go topology's program for each platform, and Args its arguments.
	Programs map[string]string `json:"programs,omitempty"`
	Args     []string          `json:"args,omitempty"`
	// Archive is the hash of a topology file's folder as a gzipped tar, and Source names the file in it.
	Archive string       `json:"archive,omitempty"`
	Source  *conf.Source `json:"source,omitempty"`
}

// Status describes a running topology.
type Status struct {
	Name string `json:"name"`
	// Status is starting, active, inactive, draining or stopping.
	Status string `json:"status"`
	// Version is its number in the Timeline, and Hash stands for its code and config.
	Version int    `json:"version"`
	Hash    string `json:"hash"`
	// OnTrial means that it is a new version whose swap may still be undone.
	OnTrial bool `json:"on_trial,omitempty"`
	// Guarantee is what it really gets, and GuaranteeLimit is why that is no more.
	Guarantee      conf.Guarantee `json:"guarantee"`
	GuaranteeLimit string         `json:"guarantee_limit,omitempty"`
	// OutsideGuarantee lists the bolts whose own memory the guarantee does not cover, in a topology that runs in transactions.
	OutsideGuarantee []string  `json:"outside_guarantee,omitempty"`
	Run              string    `json:"run"`
	Generation       uint64    `json:"generation"`
	Submitted        time.Time `json:"submitted"`
	// Resumed means that it began from positions kept under its name.
	Resumed    bool        `json:"resumed"`
	Workers    []Worker    `json:"workers"`
	Components []Component `json:"components"`
	// Transactions is set for a topology that runs in them.
	Transactions *Transactions `json:"transactions,omitempty"`
	// Stored is set once it has any state, storage or rejected tuples.
	Stored *Stored `json:"stored,omitempty"`
	// Waiting lists the executors that have no worker.
	Waiting []conf.Waiting `json:"waiting,omitempty"`
	// Autoscaling is set for a topology with an automatic parallelism. A list leaves it out.
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
	// Advice says how a rebalance would help, or why every-node components lag behind the nodes. A list leaves it out.
	Advice string `json:"advice,omitempty"`
	// Next is the version that a swap or rebalance is bringing in. Its status is starting, standby or stopping.
	Next *Status `json:"next,omitempty"`
}

// The states of a worker.
const (
	WorkerStarting = "starting"
	// WorkerConnecting has a task that has not opened, or a peer that it cannot reach.
	WorkerConnecting = "connecting"
	WorkerRunning    = "running"
	WorkerRestarting = "restarting"
	// WorkerUnknown is on a node whose daemon does not answer. It may well be running.
	WorkerUnknown = "unknown"
)

// Worker is one process of a topology.
type Worker struct {
	ID int `json:"id"`
	// Node is a node's id.
	Node string `json:"node"`
	// PID is 0 when there is no process, or its node does not answer.
	PID int `json:"pid"`
	// Tasks holds the ids of its tasks, apart from its acker.
	Tasks   []int  `json:"tasks"`
	State   string `json:"state"`
	Address string `json:"address,omitempty"`
	// Sent counts the tuples sent to any task, and SentRemote those that left this worker.
	Sent       uint64 `json:"sent"`
	SentRemote uint64 `json:"sent_remote"`
	Restarts   int    `json:"restarts"`
	// LastError and LogTail are from its last death.
	LastError string `json:"last_error,omitempty"`
	LogTail   string `json:"log_tail,omitempty"`
	LogFile   string `json:"log_file,omitempty"`
}

// Component is a spout or a bolt. Its counts add up those of its tasks, each since its executor last started.
type Component struct {
	ID   string    `json:"id"`
	Kind conf.Kind `json:"kind"`
	// System marks one that gale added.
	System bool `json:"system,omitempty"`
	Tasks  int  `json:"tasks"`
	stats.Counts
	// P50 and P99 are of its tasks' sampled latencies, and 0 without any.
	P50 time.Duration `json:"p50_ns"`
	P99 time.Duration `json:"p99_ns"`
	// TaskReports holds the tasks that have reported, in order of id.
	TaskReports []stats.TaskReport `json:"task_reports"`
	// PinnedTo lists the nodes that its tasks cannot leave.
	PinnedTo []string `json:"pinned_to,omitempty"`
	// DataDirs holds, by node, the folder that its relative local paths lead from.
	DataDirs map[string]string `json:"data_dirs,omitempty"`
}

// Error is the body of every answer that is not a success.
type Error struct {
	// StatusCode is the HTTP status.
	StatusCode int    `json:"-"`
	Message    string `json:"error"`
}

func (e *Error) Error() string { return e.Message }
