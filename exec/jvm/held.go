package jvm

import (
	"maps"
	"slices"

	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/topology"
)

// input is one that is held.
type input struct {
	topology.Held
	id uint64
}

// heldInputs has those that are not settled. Ids count from 1, and most inputs are settled before their place in recent comes round again.
type heldInputs struct {
	recent []input
	older  map[uint64]*input
	count  int
}

const recentInputs = 2 * child.MostWindow

func (h *heldInputs) add(in input) {
	if h.recent == nil {
		h.recent, h.older = make([]input, recentInputs), map[uint64]*input{}
	}
	place := &h.recent[in.id%recentInputs]
	if place.id != 0 {
		h.older[place.id] = new(*place)
	}
	*place = in
	h.count++
}

// find returns nil for one that is not held. The result is good until the next change.
func (h *heldInputs) find(id uint64) *input {
	if h.count > 0 && h.recent[id%recentInputs].id == id {
		return &h.recent[id%recentInputs]
	}
	return h.older[id]
}

func (h *heldInputs) remove(in *input) {
	if h.count--; in != &h.recent[in.id%recentInputs] {
		delete(h.older, in.id)
	}
	in.id = 0
}

// ids returns them in order.
func (h *heldInputs) ids() []uint64 {
	if h.count == 0 {
		return nil
	}
	ids := slices.Collect(maps.Keys(h.older))
	for i := range h.recent {
		if h.recent[i].id != 0 {
			ids = append(ids, h.recent[i].id)
		}
	}
	slices.Sort(ids)
	return ids
}
