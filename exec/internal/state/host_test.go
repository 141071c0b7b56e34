package state

import (
	"maps"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/control"
	"github.com/gale/gale/exec/tuple"
)

// hosted is a task's scope, and a host whose commits lag behind it.
type hosted struct {
	Scope
	stored [conf.Shards]map[string]string
	// keys is those of stored, sorted.
	keys  [conf.Shards][]string
	open  []Changes
	reads int
}

// rollBack leaves the scope with no tables.
func (h *hosted) rollBack(budget int) {
	h.open = nil
	h.Scope = Scope{Step: new(uint64), Careful: true, EndGroup: tuple.KeyGroups, Budget: budget, Number: h.Settled + 1, Settled: h.Settled, Now: h.Now,
		Read: h.answer, Damaged: func(err error) { panic(err) }}
}

func (h *hosted) answer(queries []control.Query) []control.Answer {
	h.reads++
	answers := make([]control.Answer, len(queries))
	for i, q := range queries {
		a, keys, spans := &answers[i], h.keys[q.Shard], map[string][]byte{}
		for from, to := range q.Spans.All() {
			spans[string(from)] = to
		}
		for _, from := range slices.Sorted(maps.Keys(spans)) {
			first, found := slices.BinarySearch(keys, from)
			if found && spans[from] == nil {
				a.Entries = a.Entries.With([]byte(from), []byte(h.stored[q.Shard][from]))
			}
			for _, key := range keys[first:] {
				if a.Cut || key >= string(spans[from]) {
					break
				}
				a.Entries = a.Entries.With([]byte(key), []byte(h.stored[q.Shard][key]))
				a.Cut = q.Limit > 0 && len(a.Entries) >= q.Limit
			}
		}
	}
	return answers
}

func (h *hosted) end() {
	h.open = append(h.open, Changes{})
	if err := h.Seal(&h.open[len(h.open)-1]); err != nil {
		panic(err)
	}
}

func (h *hosted) commit() {
	for _, part := range h.open[0].Parts() {
		for shard, entries := range part {
			if h.stored[shard] == nil {
				h.stored[shard] = map[string]string{}
			}
			for key, value := range entries.All() {
				if from, to, is := control.DeletedRange(key, value); is {
					maps.DeleteFunc(h.stored[shard], func(key, _ string) bool { return key >= string(from) && key < string(to) })
				} else if h.stored[shard][string(key)] = string(value); value == nil {
					delete(h.stored[shard], string(key))
				}
			}
			h.keys[shard] = slices.Sorted(maps.Keys(h.stored[shard]))
		}
	}
	h.open, h.Settled = h.open[1:], h.Settled+1
}

func (h *hosted) settle() {
	for h.end(); len(h.open) > 0; {
		h.commit()
	}
}

func (h *hosted) entries() (count int) {
	for _, shard := range h.stored {
		count += len(shard)
	}
	return count
}
