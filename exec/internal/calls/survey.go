package calls

import (
	"encoding/binary"
	"slices"

	"github.com/gale/gale/exec/internal/task"
)

// mostBytes bounds the inputs that a survey looks at.
const mostBytes = 8 << 20

// waitlist has the calls that Process has yet to ask for.
type waitlist[I, A any] struct {
	// upcoming is for the inputs that the last survey saw, in their order. Unseen is for those that it may only have missed.
	upcoming, unseen []*call[I, A]
	byID             map[string]*call[I, A]
	scratch          []byte
}

// An id is the route's input and sender, and then the row.
const routeBytes = 4

func (w *waitlist[I, A]) idOf(in task.Waiting) []byte {
	route := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(w.scratch[:0], in.Route.Input), in.Route.From)
	w.scratch = in.Rows.Append(route, in.Row)
	return w.scratch
}

// claim takes the call for the input under way off the list, or returns nil.
func (p *Pool[I, A]) claim() *call[I, A] {
	t := p.task
	id, now := p.idOf(task.Waiting{Route: t.Route, Rows: t.Batch.Rows, Row: t.At}), t.Now()
	for _, list := range []*[]*call[I, A]{&p.unseen, &p.upcoming} {
		at := slices.IndexFunc(*list, func(c *call[I, A]) bool { return c.id == string(id) })
		if at < 0 {
			continue
		}
		c := (*list)[at]
		copy((*list)[1:], (*list)[:at]) // it is nearly always the first
		(*list)[0], *list = nil, (*list)[1:]
		// An old one may be for an equal input whose answer Process never asked for.
		if !c.ignored && now-c.seenAt < t.Settings.Timeout {
			return c
		}
		break
	}
	return nil
}

// survey gives each input that waits a call, up to its reach, and forgets the calls whose inputs have gone.
func (p *Pool[I, A]) survey() {
	known := slices.Concat(p.unseen, p.upcoming)
	if p.byID == nil {
		p.byID = map[string]*call[I, A]{}
	}
	defer clear(p.byID)
	for _, c := range slices.Backward(known) {
		c.twin, p.byID[c.id] = p.byID[c.id], c
	}
	var found, fresh []*call[I, A]
	bytes, now := 0, p.task.Now()
	all := p.task.Upcoming(p.Key != nil, func(in task.Waiting) bool {
		id := p.idOf(in)
		c := p.byID[string(id)]
		if c == nil {
			c = &call[I, A]{id: string(id), ignored: true}
			fresh = append(fresh, c)
		} else {
			p.byID[c.id] = c.twin
		}
		c.seenAt, found, bytes = now, append(found, c), bytes+len(id)
		return len(found) < p.reach() && bytes < mostBytes
	})
	p.upcoming, p.unseen, p.taken = found, nil, 0
	for _, c := range known {
		if p.byID[c.id] == c {
			p.byID[c.id] = c.twin
			if !all && (c.flight != nil || c.answer != nil) {
				p.unseen = append(p.unseen, c)
			}
		}
		c.twin = nil
	}
	p.unseen = p.unseen[max(len(p.unseen)-p.reach(), 0):]
	for _, c := range fresh {
		p.decode(c)
	}
}

// decode leaves a call ignored if the bolt's code panics. That happens again in the input's own turn, and so is its own failure.
func (p *Pool[I, A]) decode(c *call[I, A]) {
	_ = task.Guarded(func() error {
		route := binary.BigEndian.Uint32([]byte(c.id[:routeBytes]))
		if in, wanted := p.Decode(int(route>>16), int(uint16(route)), c.id[routeBytes:]); wanted {
			made := p.newCall(c.id, in)
			c.in, c.key, c.ignored = in, made.key, false
		}
		return nil
	})
}
