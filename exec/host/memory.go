package host

import "github.com/gale/gale/consensus/fsm"

// workingMemory is about what a busy worker holds beside its cache, in bytes: batches, a commit on its way, and garbage.
const workingMemory = 96 << 20

// memoryOf returns the bytes that a worker should plan on, or 0 if that is not known: two thirds of what its limit leaves beside its work.
// Workers in transactions with no limit of their own share half their node evenly, which is two thirds of the default limit.
// The rest is for the node's store, for other workers, and for the files that the system caches.
func memoryOf(state *fsm.State, run fsm.Run, worker int) int {
	own := run.Assignment.Worker(worker)
	if own == nil || run.Attempt.ID == 0 {
		return 0
	}
	if limit := run.Topology.WorkerMemory(0); limit > 0 {
		return max(limit-workingMemory, limit/4) / 3 * 2
	}
	sharers := 0
	for _, other := range state.Runs {
		for _, w := range other.Assignment.Workers {
			if other.Attempt.ID != 0 && w.Node == own.Node {
				sharers++
			}
		}
	}
	return state.Nodes[own.Node].Capacity.Memory << 20 / 2 / sharers
}
