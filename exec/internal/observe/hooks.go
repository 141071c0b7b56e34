package observe

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/task"
	"github.com/gale/gale/exec/tuple"
)

// TaskHook is told what one instance of a task does, on the task's goroutine.
type TaskHook interface {
	// Emit follows each emit, once its targets are chosen.
	Emit(EmitInfo)
	// SpoutAck and SpoutFail follow the spout's Ack and Fail.
	SpoutAck(task.SpoutInfo)
	SpoutFail(task.SpoutInfo)
	// BoltExecute follows Process.
	BoltExecute(BoltInfo)
	// Each input of a bolt ends in one of BoltAck, BoltFail and BoltReject, also when acking is off.
	BoltAck(BoltInfo)
	BoltFail(BoltInfo)
	BoltReject(BoltInfo)
	// Cleanup precedes the component's Close.
	Cleanup()
}

// EmitInfo describes an emit. The tuple's Source names its stream.
type EmitInfo struct {
	Task  int
	Tuple tuple.Tuple
	// To holds the ids of the tasks that get it.
	To []int
}

// BoltInfo describes what a bolt did with an input.
type BoltInfo struct {
	Task  int
	Tuple tuple.Tuple
	// Latency is the time in Process for BoltExecute, and the time since Process began for the others.
	// Neither counts waiting for room downstream.
	Latency time.Duration
	// Err is what Process returned, or why the input failed or was rejected.
	Err error
}

// Hooks are those of a task's instance.
type Hooks struct {
	task.NoLifecycle
	*observed
	all []TaskHook
}

// Add adds a hook for the life of the instance that is opening.
func (hs *Hooks) Add(hook TaskHook) {
	t := hs.task
	if t.Spout != nil {
		t.Spout.Remembers = true
	}
	t.Exec.WithOutput(func() {
		hs.all = append(hs.all, hook)
		t.Out.SetEager(true)
		hs.rewire()
	})
}

func (hs *Hooks) Made() error {
	t := hs.task
	names := t.Shared().Topology.Config.With(t.Component.Config).List(conf.KeyTaskHooks)
	if t.Settings.Debug || slices.Contains(names, conf.LogHook) {
		hs.Add(logHook{t.Log})
	}
	for _, name := range names {
		if add := t.Shared().Program.TaskHooks[name]; add != nil {
			if err := add(t); err != nil {
				return fmt.Errorf("hook %q: %w", name, err)
			}
		}
	}
	return nil
}

func (hs *Hooks) Closing() {
	hs.tell(TaskHook.Cleanup)
	hs.task.Exec.WithOutput(func() {
		hs.all = nil
		hs.rewire()
	})
}

// tell calls each hook in the order added. A hook's panic is noted, and changes no tuple's fate.
func (hs *Hooks) tell(call func(TaskHook)) {
	for _, hook := range hs.all {
		if err := task.Guarded(func() error { call(hook); return nil }); err != nil {
			hs.task.NoteError(fmt.Errorf("the hook %T: %w", hook, err))
		}
	}
}

func (hs *Hooks) Alert() bool                     { return len(hs.all) > 0 }
func (hs *Hooks) Inspect(*task.Cursor, bool) bool { return hs.Alert() }
func (hs *Hooks) Around(process func())           { process() }

func (hs *Hooks) Executed(took time.Duration, err error) {
	if t := hs.task; hs.Alert() {
		info := BoltInfo{Task: t.ID, Tuple: t.InputTuple(), Latency: took, Err: err}
		hs.tell(func(h TaskHook) { h.BoltExecute(info) })
	}
}

func (hs *Hooks) Settled(in *task.Input, outcome task.Outcome, cause error) {
	if t := hs.task; hs.Alert() && outcome != task.Probed {
		info := BoltInfo{Task: t.ID, Tuple: t.TupleOf(in), Latency: t.Now() - t.Exec.Stalled - in.Since, Err: cause}
		calls := [...]func(TaskHook, BoltInfo){task.Acked: TaskHook.BoltAck, task.Failed: TaskHook.BoltFail, task.Rejected: TaskHook.BoltReject}
		hs.tell(func(h TaskHook) { calls[outcome](h, info) })
	}
}

func (hs *Hooks) SpoutSettled(info task.SpoutInfo, acked bool) {
	if acked {
		hs.tell(func(h TaskHook) { h.SpoutAck(info) })
	} else {
		hs.tell(func(h TaskHook) { h.SpoutFail(info) })
	}
}

type logHook struct{ log *slog.Logger }

func (h logHook) Emit(e EmitInfo) {
	h.log.Info("emit", "stream", e.Tuple.Source().Stream, "tuple", e.Tuple.String(), "to", e.To)
}

func (h logHook) SpoutAck(s task.SpoutInfo) { h.log.Info("ack", "id", s.ID, "after", s.Latency) }

func (h logHook) SpoutFail(s task.SpoutInfo) {
	f := s.Failure
	h.log.Info("fail", "id", s.ID, "attempt", f.Attempt, "reason", f.Reason, "in", f.Component, "cause", f.Cause)
}

func (h logHook) BoltAck(b BoltInfo)  { h.log.Info("ack", "tuple", b.Tuple.String()) }
func (h logHook) BoltFail(b BoltInfo) { h.log.Info("fail", "tuple", b.Tuple.String(), "cause", b.Err) }
func (h logHook) BoltReject(b BoltInfo) {
	h.log.Info("reject", "tuple", b.Tuple.String(), "cause", b.Err)
}
func (logHook) BoltExecute(BoltInfo) {}
func (logHook) Cleanup()             {}
