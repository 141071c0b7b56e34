package checkpointed

// uncommitted follows which acks of a spout that rewinds have committed, since it is acked at once.
type uncommitted struct {
	*Part
	// cuts has the count of acks at the end of each transaction that has not settled, and committed that of the last which has.
	cuts      []ackCount
	committed uint64
}

type ackCount struct{ number, acked uint64 }

func (u *uncommitted) acked() uint64 { return u.Counts.Acked - u.Inherited.Acked }

func (u *uncommitted) cut(number uint64) {
	u.Uncommitted()
	u.cuts = append(u.cuts, ackCount{number, u.acked()})
}

// Uncommitted counts the acks that a rollback would take back.
func (u *uncommitted) Uncommitted() uint64 {
	for len(u.cuts) > 0 && u.cuts[0].number <= u.x.attempt.settled.Load() {
		u.committed, u.cuts = u.cuts[0].acked, u.cuts[1:]
	}
	return u.acked() - u.committed
}
