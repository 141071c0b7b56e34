package replicas

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport/rpc"
)

// knownCall lists the ids that a node has a tuple or a mark for.
const knownCall = rpc.Method[string, []string]("known-rejected")

// startedCall says that a node has started, and so may have lost copies. It can be back before anyone has missed it.
const startedCall = rpc.Method[struct{}, struct{}]("doubt-rejected")

// handOverCall has a node copy to some others each tuple that too few of them have.
const handOverCall = rpc.Method[[]string, struct{}]("hand-over-rejected")

// Repair copies each tuple of this node that too few others have. It looks only when the live nodes have changed, one has started, or a copy has failed.
// One goroutine calls it.
func (r *Rejected) Repair(ctx context.Context) error {
	peers, copies := r.peers(), r.copies()
	r.greet(ctx, peers)
	if needsRepair := r.needsRepair.Swap(false); len(peers) == 0 || !needsRepair && slices.Equal(peers, r.repairedWith) && copies == r.repairedTo {
		r.repairedWith = peers
		return nil
	}
	r.repairedWith, r.repairedTo = nil, copies
	err := r.repairAll(ctx, peers)
	if err == nil {
		r.repairedWith = peers
	}
	return err
}

// HandOver returns once each tuple on another node is on one of the targets too, which are in order.
func (r *Rejected) HandOver(ctx context.Context, node string, targets []string) error {
	_, err := handOverCall.Call(ctx, r.network, node, targets)
	return err
}

func (r *Rejected) repairAll(ctx context.Context, peers []string) error {
	stores, err := r.Stores()
	for i := 0; i < len(stores) && err == nil; i++ {
		err = r.repair(ctx, stores[i], peers)
	}
	return err
}

func (r *Rejected) greet(ctx context.Context, peers []string) {
	for _, node := range peers {
		if !r.greeted[node] {
			ctx, cancel := context.WithTimeout(ctx, copyLimit)
			_, err := startedCall.Call(ctx, r.network, node, struct{}{})
			cancel()
			r.greeted[node] = err == nil
		}
	}
}

func (r *Rejected) repair(ctx context.Context, store string, peers []string) error {
	holders := map[string][]string{}
	for _, node := range peers {
		ctx, cancel := context.WithTimeout(ctx, readLimit)
		ids, err := knownCall.Call(ctx, r.network, node, store)
		if cancel(); err != nil {
			return err
		}
		for _, id := range ids {
			if !slices.Contains(holders[id], node) { // it may have both the tuple and its mark
				holders[id] = append(holders[id], node)
			}
		}
	}
	here, err := r.listHere(ctx, store)
	if err != nil {
		return err
	}
	// Tuples that the same peers have are copied together.
	wanted, groups := min(r.copies()-1, len(peers)), map[string][]rejects.Summary{}
	for _, t := range here.Tuples {
		if len(holders[t.ID]) < wanted {
			key := strings.Join(holders[t.ID], " ")
			groups[key] = append(groups[key], t)
		}
	}
	for _, tuples := range groups {
		have := holders[tuples[0].ID]
		lacking := slices.DeleteFunc(slices.Clone(peers), func(node string) bool { return slices.Contains(have, node) })
		if err := r.copyStored(ctx, store, tuples, lacking, wanted-len(have)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rejected) copyStored(ctx context.Context, store string, tuples []rejects.Summary, peers []string, wanted int) error {
	for page, err := range r.readFrom(ctx, []string{r.self}, store, tuples) {
		if err != nil {
			return err
		}
		for chunk, rest := rejects.NextChunk(page); len(chunk) > 0; chunk, rest = rejects.NextChunk(rest) {
			if _, err := r.copyOut(ctx, addition{Store: store, Tuples: chunk, Restored: true}, peers, wanted, readLimit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rejected) knownHere(_ context.Context, store string) (ids []string, _ error) {
	err := r.view(store, func(j *journal) error {
		ids = slices.AppendSeq(slices.Collect(maps.Keys(j.marks)), maps.Keys(j.tuples))
		return nil
	})
	return ids, err
}
