package topology

import "github.com/gale/gale/exec/internal/delivery/checkpointed"

// Progress returns the number of the transaction under way, and of the last that is known to have committed. Both are 0
// under the acker. A spout compares them to tell its source of positions only once they are certain.
// Only the component's own methods may call it.
func (t *Task) Progress() (current, committed uint64) { return checkpointed.Progress(t.task) }
