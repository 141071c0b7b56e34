package failure

// A bolt whose work is done by a child answers only after a round trip. Its retries therefore go to it together, among new input.
// An input's last attempt is still alone, so none is set aside for the company that it kept.

// lookAhead bounds the entries that are searched for such retries.
const lookAhead = 512

// pipeline is a queue's side of that.
type pipeline[T any] struct {
	// out counts the entries that are being tried together. Ready has others that may be, unless it is stale.
	out   int
	ready []*Entry[T]
	stale bool
	// passedAt is the latest place at which an input has passed.
	passedAt uint64
}

// mayJoin reports whether an entry, which is the first with its key, may be tried together with others.
func (q *Queue[T]) mayJoin(e *Entry[T]) bool {
	return q.Pipelines && q.passing > 0 && e.state == waiting && !e.Solitary &&
		(!e.failed || e.place < q.pipeline.passedAt && e.Attempts < q.MaxAttempts-1)
}

func (q *Queue[T]) join(e *Entry[T]) *Entry[T] {
	e.state = joined
	q.pipeline.out++
	return e
}

// leave precedes the end of any try.
func (q *Queue[T]) leave(e *Entry[T]) {
	if e.state == joined {
		q.pipeline.out--
	}
	q.pipeline.stale = q.pipeline.stale || e.state != finished
}

// nextToJoin returns an entry behind the head, or nil.
func (q *Queue[T]) nextToJoin() *Entry[T] {
	p := &q.pipeline
	if len(p.ready) == 0 && p.stale {
		p.stale = false
		taken := map[string]bool{}
		for _, e := range q.entries[:min(len(q.entries), lookAhead)] {
			if !taken[e.key] && q.mayJoin(e) {
				p.ready = append(p.ready, e)
			}
			if e.key != "" {
				taken[e.key] = true
			}
		}
	}
	for len(p.ready) > 0 {
		e := p.ready[0]
		if p.ready = p.ready[1:]; q.mayJoin(e) {
			return e
		}
	}
	return nil
}
