package local

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/stats"
	"github.com/gale/gale/exec/store"
	"github.com/gale/gale/node/internal/figures"
	"github.com/gale/gale/node/internal/httpapi"
	"github.com/gale/gale/node/internal/inspect"
	"github.com/gale/gale/node/internal/proctree"
)

// maxLog is the size at which the copy of the worker's standard error moves to FILE.1.
const maxLog = 4 << 20

// observer shows a run as a node shows its cluster. It precedes the worker's start.
func (r *run) observer(launch control.Launch, runs func() map[string]fsm.Run) httpapi.Observer {
	conceal := r.node.conceal
	metrics, meter := figures.NewStore(), new(proctree.Meter)
	r.node.record = func(report *stats.Report) {
		meter.AddChildren(report)
		metrics.Record(fsm.Run{ID: launch.Run, Origin: launch.Run, Topology: r.topology}, control.LocalNode, report, conceal, time.Now())
	}
	r.log = &logCopy{path: filepath.Join(launch.SocketDir, fmt.Sprintf("%s.%d.log", r.topology.Name, launch.Workers[0]))}
	state := func() *fsm.State {
		run := runs()[launch.Run]
		kept := fsm.Kept{Store: localStore, Knobs: r.node.records.current().Knobs}
		r.node.update(func(c *controller) { run.Attempt.RollBacks = c.rollBacks })
		return &fsm.State{Runs: map[string]fsm.Run{run.ID: run}, Kept: map[string]fsm.Kept{r.topology.Name: kept}}
	}
	return httpapi.Observer{
		State:   state,
		Metrics: figures.NewCluster(figures.Options{Self: control.LocalNode, Store: metrics, StateBytes: r.node.stateBytes, Concealer: r.node.Concealer}),
		Inspector: inspect.New(inspect.Options{Self: control.LocalNode, Workers: control.NewWorkerClient(launch.SocketDir), State: state, LogDir: launch.SocketDir,
			Concealer: r.node.Concealer, ConcealLog: func(_, text string) string { return conceal(text) }}),
	}
}

func (n *node) stateBytes(id string) (sizes [conf.Shards]int64) {
	ledger := n.records.current().Ledger
	for shard := range ledger.Shards {
		sizes[shard], _ = n.state.Size(store.Copy{Store: id, Shard: shard}) // the run is ending
	}
	return sizes
}

// logCopy keeps what the worker has lately written to standard error.
type logCopy struct{ path string }

// tee leaves the user's writer as it is for a run that nobody can look into.
func (l *logCopy) tee(user io.Writer) io.Writer {
	if l == nil {
		return user
	}
	return io.MultiWriter(user, l)
}

// Write never fails, since the user has had the text.
func (l *logCopy) Write(text []byte) (int, error) {
	if info, err := os.Stat(l.path); err == nil && info.Size() >= maxLog {
		_ = os.Rename(l.path, l.path+".1")
	}
	if file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = file.Write(text)
		_ = file.Close()
	}
	return len(text), nil
}
