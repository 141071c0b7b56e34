package multilang

import "github.com/gale/gale/exec/topology"

// maxUnsent bounds the bytes of one input's emits that can be taken back.
const maxUnsent = 4 << 20

// unsent has the child's latest emits, which are all anchored to just one input, so that they are dropped if that fails.
// They go when it is acked, or when the child moves on to anything else.
type unsent struct {
	input        uint64
	count, bytes int
	// The rows of emits beyond count are kept for their memory.
	emits []topology.Emission
}

func (u *unsent) drop() { u.input, u.count, u.bytes = 0, 0, 0 }

// add swaps the emission's row for a spare one.
func (u *unsent) add(input uint64, e topology.Emission) {
	if u.count == len(u.emits) {
		u.emits = append(u.emits, topology.Emission{Row: new(topology.Row)})
	}
	encoded, _ := e.Row.Encoded()
	kept := &u.emits[u.count]
	kept.Stream, kept.Task, *kept.Row, *e.Row = e.Stream, e.Task, *e.Row, *kept.Row
	u.input, u.count, u.bytes = input, u.count+1, u.bytes+len(encoded)+64
}

func (b *bolt) sendUnsent() {
	if held, open := b.held[b.unsent.input]; open && b.relay.Holds(held) {
		for _, e := range b.unsent.emits[:b.unsent.count] {
			b.relay.EmitFrom(e, held)
		}
	}
	b.unsent.drop()
}

// emit takes the child's message of that kind.
func (b *bolt) emit() {
	m := &b.message
	b.anchors = b.anchors[:0]
	for _, id := range m.Anchors {
		if held, ok := b.held[id]; ok {
			b.anchors = append(b.anchors, held)
		}
	}
	canWait := len(m.Anchors) == 1 && len(b.anchors) == 1 && b.relay.Holds(b.anchors[0]) &&
		!m.NeedTaskIDs && m.Unfit == nil && b.unsent.bytes < maxUnsent && b.gatherer == nil
	if !canWait || m.Anchors[0] != b.unsent.input {
		b.sendUnsent()
	}
	if canWait {
		b.unsent.add(m.Anchors[0], b.emission())
	} else {
		b.relay.EmitFrom(b.emission(), b.anchors...)
	}
	b.answerEmit()
	if b.waits {
		b.send()
	}
}
