package multilang

import (
	"fmt"

	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
)

// mostOwners bounds the keys whose large values a child can read after it has given them back.
const mostOwners = 1 << 18

// owners numbers the keys whose large values have been lent.
type owners struct {
	numbers map[topology.Key]uint64
	keys    map[uint64]topology.Key
	last    uint64
}

func (o *owners) numberOf(key topology.Key) uint64 {
	if number, known := o.numbers[key]; known {
		return number
	}
	o.last++
	if o.keys == nil {
		o.numbers, o.keys = map[topology.Key]uint64{}, map[uint64]topology.Key{}
	} else if oldest, full := o.keys[o.last-mostOwners]; full {
		delete(o.numbers, oldest)
		delete(o.keys, o.last-mostOwners)
	}
	o.numbers[key], o.keys[o.last] = o.last, key
	return o.last
}

// reread answers a read of a large value that a script has kept from an earlier transaction. A forgotten key has no entries.
func (s *stateful) reread(m *wire.Message, out *out) {
	var err error
	if key, known := s.owners.keys[wire.InputID(m.ID)]; known {
		out.WithKey(key, func() { err = s.read(m.Values, out) })
	} else {
		s.page.Reset()
		s.outgoing = wire.AppendPage(s.outgoing, &s.page, nil)
	}
	if s.send(); err != nil { // the child would wait for ever
		s.end(fmt.Errorf("its read of the state cannot be answered: %w", err))
	}
}
