package stats

import (
	"time"

	"github.com/gale/gale/conf"
)

// NodeFigures is what a supervisor knows of its workers. It is gathered on demand and never replicated.
type NodeFigures struct {
	// Seen is the index of the cluster state that the supervisor had acted on when it answered.
	Seen    uint64          `json:"seen"`
	Workers []WorkerFigures `json:"workers"`
	// Uptime is the daemon's, and Slots is how many ports it has for workers.
	Uptime time.Duration `json:"uptime"`
	Slots  int           `json:"slots"`
}

// WorkerFigures describes one worker that a node runs, or is trying to.
type WorkerFigures struct {
	Run    string `json:"run"`
	Worker int    `json:"worker"`
	// PID is 0 while there is no process.
	PID int `json:"pid"`
	// Report is the latest of this process, if any, and Age is the time since it came.
	Report *Report       `json:"report,omitempty"`
	Age    time.Duration `json:"age"`
	// Restarts counts every death and failed start; Crashes only those since it last ran for a while.
	Restarts  int    `json:"restarts"`
	Crashes   int    `json:"crashes"`
	LastError string `json:"last_error,omitempty"`
	LogTail   string `json:"log_tail,omitempty"`
	LogFile   string `json:"log_file"`
}

// Figures holds the figures of each node that answered, by node id.
type Figures map[string]NodeFigures

// Of returns the figures of a run's worker, or nil if its node gave none.
func (f Figures) Of(run string, worker conf.Worker) *WorkerFigures {
	workers := f[worker.Node].Workers
	for i := range workers {
		if workers[i].Run == run && workers[i].Worker == worker.ID {
			return &workers[i]
		}
	}
	return nil
}
