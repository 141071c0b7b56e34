package state

// timerQueue is a heap with four children to a parent, whose order can nearly always be told without following a pointer.
type timerQueue []queuedTimer

type queuedTimer struct {
	at    int64
	group int
	*knownTimer
}

func (a *queuedTimer) compare(b *queuedTimer) int {
	switch {
	case a.before(b):
		return -1
	case b.before(a):
		return 1
	}
	return 0
}

func (a *queuedTimer) before(b *queuedTimer) bool {
	switch {
	case a.at != b.at:
		return a.at < b.at
	case a.group != b.group:
		return a.group < b.group
	}
	return a.Key < b.Key
}

const children = 4

func (q *timerQueue) push(k *knownTimer) {
	added := queuedTimer{k.At, k.group, k}
	*q = append(*q, added)
	heap, i := *q, len(*q)-1
	for ; i > 0 && added.before(&heap[(i-1)/children]); i = (i - 1) / children {
		heap[i] = heap[(i-1)/children]
	}
	heap[i] = added
}

func (q *timerQueue) pop() *knownTimer {
	heap, n := *q, len(*q)-1
	first, last, i := heap[0].knownTimer, heap[n], 0
	for child := 1; child < n; child = children*i + 1 {
		for other, end := child+1, min(child+children, n); other < end; other++ {
			if heap[other].before(&heap[child]) {
				child = other
			}
		}
		if !heap[child].before(&last) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = last
	heap[n], *q = queuedTimer{}, heap[:n]
	return first
}
