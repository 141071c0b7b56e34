package engine

// Progress returns the number of the transaction under way, and of the last that is known to have committed.
// Both are 0 under the acker. Only the task's own goroutine may call it.
func (t *Task) Progress() (current, committed uint64) {
	if x := t.x; x.engine.transactional && x.attempt != nil {
		return x.number, x.attempt.settled.Load()
	}
	return 0, 0
}
