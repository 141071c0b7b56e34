package dataflow

// Upcoming yields the batches that wait in the inbox, in about the order in which they will be taken.
// The inbox is locked meanwhile, so the caller only reads them, and calls no component's code.
func (x *Executor) Upcoming(yield func(*Batch) bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, q := range []*queue{&x.feedback, &x.forward, &x.parked} {
		for i := 0; i < q.count && !x.abandoned.Load(); i++ {
			if b := q.ring[(q.head+i)%len(q.ring)].batch; b != nil && !yield(b) {
				return
			}
		}
	}
}

// Taken reports whether a batch is the one that the executor last took from its inbox.
func (x *Executor) Taken(b *Batch) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.current.batch == b
}

// WantQueued has the senders' windows add up to at least that many rows, however slow those are. It is for an operator that works on many at once.
func (x *Executor) WantQueued(rows int) {
	ceiling := max(Cost(QueueTarget)*costScale/Cost(rows), 1)
	if x.meter.ceiling == 0 || ceiling < x.meter.ceiling {
		x.meter.ceiling = ceiling
	}
}
