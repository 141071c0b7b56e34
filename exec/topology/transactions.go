package topology

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/gale/gale/exec/internal/delivery/checkpointed"
	"github.com/gale/gale/exec/internal/task"
)

type (
	// Transaction names one transaction of one task. Under the acker its Run is empty.
	Transaction = task.Transaction
	// Refusal is an input that a committer finds it cannot write.
	Refusal = task.Refusal
)

// Finisher is a batch bolt. Finish is called when all of a transaction's input has come, even if this task got none,
// unless nothing at all was emitted upstream. It makes the topology run in transactions. An error rolls back.
type Finisher[O any] interface {
	Finish(txn Transaction, out *Out[O]) error
}

// Committer is a bolt that writes to the outside world exactly once. Process only gathers, in memory.
//
// Under the acker, gale holds its inputs, calls Prepare and Commit at each flush, and then acks them.
type Committer interface {
	// Prepare returns all that was gathered since the last call, or nothing. It is stored with the transaction.
	Prepare() ([]byte, error)
	// Commit writes what a task prepared, once its transaction has committed, in the order of Number for each Part.
	// It is called until it returns nil, and after a failure may be called again, even in two processes at once.
	// So it stores the Number for the Run and Part, atomically with the data, and skips what is not above the stored one.
	Commit(txn Transaction, prepared []byte) error
}

// Partly is what a slow Commit returns, in transactions, to say how far it has come by a count of its own. That is stored with
// the next commit, and Commit is called again once barriers have passed. Task.Written then gives the count, also in another process.
func Partly(written uint64) error { return checkpointed.Partly(written) }

// ErrUnderWay is what a Commit returns, in transactions, while it writes on a goroutine of its own. The task goes on with its input,
// and Commit is called again for the same transaction, at the latest after Task.Wake.
var ErrUnderWay = checkpointed.ErrUnderWay

// Written returns, in Commit, the last count that was given to Partly for its transaction, or 0.
func (t *Task) Written() uint64 { return checkpointed.Written(t.task) }

// Unmarked says that a committer keeps no mark, so that it is no reason to run in transactions.
// Where there are some, it still gets only what has committed.
func (c *Component[I, O]) Unmarked() *Component[I, O] {
	c.node.description.Commits = false
	return c
}

// Repeats says that the repeated writes of an Unmarked committer, or of a bolt that writes in Process, last, so that the topology is shown as at least once.
func (c *Component[I, O]) Repeats() *Component[I, O] {
	c.node.description.Repeats = true
	return c
}

// Backlogger is a spout that names its partitions, with SpoutOut.Partition. Backlog lists those that have more to
// read right now, begun or not. Watermarks wait for them. Any other spout is one partition for each task.
type Backlogger interface{ Backlog() []string }

// Partition says which partition later emits are from, such as a file. Event time is followed for each on its own.
func (o *SpoutOut[O]) Partition(name string) { checkpointed.SetPartition(o.task, name) }

// Run returns the Run of the topology's transactions, or "" under the acker.
func (t *Task) Run() string { return checkpointed.Run(t.task) }

// StartsFromEmpty reports whether the topology runs in transactions and has no positions or state to go on from.
func (t *Task) StartsFromEmpty() bool { return checkpointed.StartsFromEmpty(t.task) }

// Probe lets a committer's Open try its server, where a new version's trial would end before the first Commit. At any other time it does nothing.
// An error fails the trial, unless the old version could not write either.
func (t *Task) Probe(probe func(context.Context) error) { checkpointed.Probe(t.ctx, t.task, probe) }

// Refuse sets aside inputs that Commit cannot write, and returns once they are stored. Only Commit may call it,
// before it moves its mark past them. Doing so again keeps each once.
func (t *Task) Refuse(txn Transaction, refusals ...Refusal) error {
	return t.task.StoreRefused(txn, refusals)
}

// mostHeld inputs of a committer under the acker make it commit, however fast more come.
const mostHeld = 16 << 10

// ackedCommitter runs a committer under the acker.
type ackedCommitter struct {
	Committer
	task *task.Task
	// prepared is what came of held, once Prepare has been called.
	held     []Held
	prepared []byte
	// number only tells one commit's refusals from another's.
	number uint64
}

// withAckedCommits returns a bolt's Process, and changes its Flush, so that inputs are acked once they are written.
func withAckedCommits[I, O any](committer Committer, tk *task.Task, instance *task.Instance, process func(I, *Out[O]) error) func(I, *Out[O]) error {
	c, flush := &ackedCommitter{Committer: committer, task: tk, number: rand.Uint64() >> 2}, instance.Flush
	instance.Flush = func(reason FlushReason) error {
		if err := c.commit(); err != nil || flush == nil {
			return err
		}
		if err := flush(reason); err != nil {
			return err
		}
		return c.commit()
	}
	return func(in I, out *Out[O]) error {
		if len(c.held) >= mostHeld {
			if err := c.commit(); err != nil {
				return err
			}
		}
		err := process(in, out)
		if err == nil && !tk.HoldsInput() {
			c.held = append(c.held, tk.Hold())
		}
		return err
	}
}

func (c *ackedCommitter) commit() (err error) {
	if c.prepared == nil {
		if c.prepared, err = c.Prepare(); err != nil {
			if _, outage := errors.AsType[*task.UnavailableError](err); !outage {
				c.task.Settle(err, c.held...)
				c.held = nil
			}
			c.prepared = nil
			return err
		}
	}
	if len(c.prepared) > 0 {
		if err := c.Commit(Transaction{Part: c.task.Index(), Number: c.number}, c.prepared); err != nil {
			return Unavailable(err)
		}
		c.number++
	}
	c.task.Settle(nil, c.held...)
	c.held, c.prepared = c.held[:0], nil
	return nil
}
