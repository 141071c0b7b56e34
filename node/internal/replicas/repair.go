package replicas

import (
	"context"
	"maps"
	"slices"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport/rpc"
)

// knownCall lists the ids that a node has a tuple or a mark for.
const knownCall = rpc.Method[string, []string]("known-rejected")

// startedCall says that a node has started, and so may have lost copies. It can be back before anyone has missed it.
const startedCall = rpc.Method[struct{}, struct{}]("doubt-rejected")

// handOverCall has a node copy each tuple that none of some others has to one of those.
const handOverCall = rpc.Method[[]string, struct{}]("hand-over-rejected")

// Repair copies each tuple that only this node has to one more. It looks only when the live nodes have changed, one has started, or a copy has failed.
// One goroutine calls it.
func (r *Rejected) Repair(ctx context.Context) error {
	peers := r.peers()
	r.greet(ctx, peers)
	if needsRepair := r.needsRepair.Swap(false); len(peers) == 0 || !needsRepair && slices.Equal(peers, r.repairedWith) {
		r.repairedWith = peers
		return nil
	}
	r.repairedWith = nil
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
	safe := map[string]bool{}
	for _, node := range peers {
		ctx, cancel := context.WithTimeout(ctx, readLimit)
		ids, err := knownCall.Call(ctx, r.network, node, store)
		if cancel(); err != nil {
			return err
		}
		for _, id := range ids {
			safe[id] = true
		}
	}
	here, err := r.listHere(ctx, store)
	if err != nil {
		return err
	}
	lone := slices.DeleteFunc(here.Tuples, func(t rejects.Summary) bool { return safe[t.ID] })
	for page, err := range r.readFrom(ctx, []string{r.self}, store, lone) {
		if err != nil {
			return err
		}
		for chunk, rest := rejects.NextChunk(page); len(chunk) > 0; chunk, rest = rejects.NextChunk(rest) {
			if err := r.copyOut(ctx, addition{Store: store, Tuples: chunk, Restored: true}, peers, readLimit); err != nil {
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
