package task

// Ahead counts the rows, from the one under way on, that are sure to be the next that Process is given, unless the task restarts.
// They have one route, and are all in some tree or all in none. It counts no further than most.
func (t *Task) Ahead(most int) int {
	if most <= 1 || t.singly || t.alert || t.marked || t.Exec.Delivery.Attempt() != 0 {
		return 1
	}
	untracked := !InTree(t.CurrentTags())
	count := t.end - t.At
	for _, run := range t.Batch.Runs[t.nextRun:] {
		if count >= most || run.Route != t.Route || run.Mark() != 0 || IsTrace(run.Tag) || IsAnnotation(run.Tag) != untracked {
			break
		}
		count += int(run.Count)
	}
	return min(count, most)
}

// Timed reports whether the input under way is one of those whose latency is measured.
func (t *Task) Timed() bool { return t.began != 0 }
