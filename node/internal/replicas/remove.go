package replicas

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gale/gale/transport/rpc"
)

// A tuple is removed by a mark that hides it on every node, since one that is away now may return with a copy.
// Marks are dropped only when no node has a copy left.
const (
	removeCall  = rpc.Method[removal, struct{}]("remove-rejected")
	compactCall = rpc.Method[removal, struct{}]("compact-rejected")
	raiseCall   = rpc.Method[removal, struct{}]("raise-rejected-limit")
)

type removal struct {
	Store string   `json:"store"`
	IDs   []string `json:"ids"`
	// Forget, in a compaction, drops the marks of IDs too.
	Forget bool `json:"forget,omitempty"`
}

// Remove marks tuples as gone on every live node. It fails only if no node took the marks.
func (r *Rejected) Remove(ctx context.Context, store string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if reached, err := r.everywhere(ctx, removeCall, r.removeHere, removal{Store: store, IDs: ids}); len(reached) == 0 {
		return fmt.Errorf("remove rejected tuples: %w", err)
	}
	return nil
}

// RaiseLimit lets a store, until the next Compact, take all its tuples once more and MaxStoreSize of new ones.
func (r *Rejected) RaiseLimit(ctx context.Context, store string) error {
	_, err := r.everywhere(ctx, raiseCall, r.raiseHere, removal{Store: store})
	return err
}

// Compact frees the room of removed tuples, and brings back the limit. Nodes lists all of the cluster, alive or not.
func (r *Rejected) Compact(ctx context.Context, store string, nodes []string) error {
	var gone []string
	for _, node := range r.liveNodes() {
		ids, _ := ask(ctx, r, node, marksCall, r.marksHere, store) // marks that are missed stay until the next time
		gone = append(gone, ids...)
	}
	slices.Sort(gone)
	gone = slices.Compact(gone)
	reached, err := r.everywhere(ctx, compactCall, r.compactHere, removal{Store: store, IDs: gone})
	if len(gone) > 0 && !slices.ContainsFunc(nodes, func(node string) bool { return !slices.Contains(reached, node) }) {
		_, err = r.everywhere(ctx, compactCall, r.compactHere, removal{Store: store, IDs: gone, Forget: true})
	}
	return err
}

func (r *Rejected) everywhere(ctx context.Context, call rpc.Method[removal, struct{}], here func(removal) error, in removal) (reached []string, err error) {
	if err = here(in); err == nil {
		reached = append(reached, r.self)
	}
	for _, node := range r.peers() {
		ctx, cancel := context.WithTimeout(ctx, readLimit)
		_, failed := call.Call(ctx, r.network, node, in)
		cancel()
		if err = errors.Join(err, failed); failed == nil {
			reached = append(reached, node)
		}
	}
	return reached, err
}

func (r *Rejected) removeHere(in removal) error {
	return r.change(in.Store, func(j *journal) error { return j.remove(in.IDs) })
}

func (r *Rejected) raiseHere(in removal) error {
	return r.change(in.Store, func(j *journal) error {
		j.headroom = 2 * j.size
		return nil
	})
}

func (r *Rejected) compactHere(in removal) error {
	return r.change(in.Store, func(j *journal) error {
		j.headroom = 0
		if len(in.IDs) == 0 {
			return nil
		}
		return j.compact(in.IDs, in.Forget)
	})
}
