package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// TaskHook is told what one instance of a task does, on the task's goroutine.
type TaskHook interface {
	// Emit follows each emit, once its targets are chosen.
	Emit(EmitInfo)
	// SpoutAck and SpoutFail follow the spout's Ack and Fail.
	SpoutAck(SpoutInfo)
	SpoutFail(SpoutInfo)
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

// SpoutInfo describes the end of a tuple tree.
type SpoutInfo struct {
	Task  int
	ID    uint64
	Tuple tuple.Tuple
	// Latency is the time since the emit.
	Latency time.Duration
	// Failure is zero for an ack.
	Failure Failure
}

// Failure says why a tree failed.
type Failure struct {
	// Reason is "error", "timeout" or "worker-lost".
	Reason string
	// Component is where it failed, if that is known, and Cause is the error's text.
	Component string
	Cause     string
	// Attempt counts the failures of this id since it was first emitted, from 1.
	Attempt int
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

// AddHook adds a hook for the life of the instance that is opening.
func (t *Task) AddHook(hook TaskHook) {
	t.hooks, t.observed, t.x.observed = append(t.hooks, hook), true, true
}

// addAutoHooks precedes the component's Open.
func (t *Task) addAutoHooks() error {
	names := t.Topology().Config.With(t.component.Config).List(conf.KeyTaskHooks)
	if t.settings.Debug || slices.Contains(names, conf.LogHook) {
		t.AddHook(logHook{t.log})
	}
	for _, name := range names {
		if add := t.x.engine.Program.TaskHooks[name]; add != nil {
			if err := add(t); err != nil {
				return fmt.Errorf("hook %q: %w", name, err)
			}
		}
	}
	return nil
}

func (t *Task) dropHooks() {
	t.tell(TaskHook.Cleanup)
	t.hooks, t.observed = nil, false
}

// tell calls each hook in the order added. A hook's panic is noted, and changes no tuple's fate.
func (t *Task) tell(call func(TaskHook)) {
	for _, hook := range t.hooks {
		if err := guarded(func() error { call(hook); return nil }); err != nil {
			t.noteError(fmt.Errorf("the hook %T: %w", hook, err))
		}
	}
}

func (t *Task) infoOf(h *hold, err error) BoltInfo {
	return BoltInfo{Task: t.id, Tuple: t.tupleOf(h), Latency: t.x.engine.now() - t.x.stalled - h.since, Err: err}
}

type logHook struct{ log *slog.Logger }

func (h logHook) Emit(e EmitInfo) {
	h.log.Info("emit", "stream", e.Tuple.Source().Stream, "tuple", e.Tuple.String(), "to", e.To)
}

func (h logHook) SpoutAck(s SpoutInfo) { h.log.Info("ack", "id", s.ID, "after", s.Latency) }

func (h logHook) SpoutFail(s SpoutInfo) {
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
