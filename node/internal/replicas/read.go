package replicas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport/rpc"
)

// Nodes list a store from their indexes. Whole records travel a page at a time, each from one node.
const (
	listCall  = rpc.Method[string, listing]("list-rejected")
	marksCall = rpc.Method[string, []string]("removed-rejected")
	fetchCall = rpc.Method[fetch, fetched]("fetch-rejected")
)

// listing is what one node has of a store.
type listing struct {
	Tuples  []rejects.Summary
	Removed []string
	Damaged int
}

type fetch struct {
	Store string   `json:"store"`
	IDs   []string `json:"ids"`
}

// fetched has those records of a fetch that the node has, and counts those that it found damaged.
type fetched struct {
	Tuples  []rejects.Record
	Damaged int
}

func (listing) Bulky() {}
func (fetched) Bulky() {}

// ask makes a call of a node, which may be this one.
func ask[In, Out any](ctx context.Context, r *Rejected, node string, call rpc.Method[In, Out], here func(context.Context, In) (Out, error), in In) (Out, error) {
	if node == r.self {
		return here(ctx, in)
	}
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	return call.Call(ctx, r.network, node, in)
}

// liveNodes has this node first.
func (r *Rejected) liveNodes() []string { return append([]string{r.self}, r.peers()...) }

// unread says why some of a node's copies could not be read, if any could not.
func unread(node string, damaged int, err error) error {
	if err != nil {
		return fmt.Errorf("cannot read the copies on node %s: %w", node, err)
	} else if damaged > 0 {
		return fmt.Errorf("%d copies on node %s are damaged", damaged, node)
	}
	return nil
}

// List summarises each tuple of a store that any live node has, oldest first, and says what could not be read.
func (r *Rejected) List(ctx context.Context, store string) (stored []rejects.Summary, warnings []string) {
	seen, gone := map[string]bool{}, map[string]bool{}
	for _, node := range r.liveNodes() {
		l, err := ask(ctx, r, node, listCall, r.listHere, store)
		if err := unread(node, l.Damaged, err); err != nil {
			warnings = append(warnings, err.Error())
		}
		for _, id := range l.Removed {
			gone[id] = true
		}
		for _, t := range l.Tuples {
			if !seen[t.ID] {
				stored, seen[t.ID] = append(stored, t), true
			}
		}
	}
	stored = slices.DeleteFunc(stored, func(t rejects.Summary) bool { return gone[t.ID] })
	slices.SortFunc(stored, func(a, b rejects.Summary) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return stored, warnings
}

// Read yields the records of listed tuples in their order, a page at a time.
// A page that lacks some comes with an error, unless they have been removed since they were listed.
func (r *Rejected) Read(ctx context.Context, store string, listed []rejects.Summary) iter.Seq2[[]rejects.Record, error] {
	return r.readFrom(ctx, r.liveNodes(), store, listed)
}

func (r *Rejected) readFrom(ctx context.Context, nodes []string, store string, listed []rejects.Summary) iter.Seq2[[]rejects.Record, error] {
	return func(yield func([]rejects.Record, error) bool) {
		failed := map[string]error{}
		for page, rest := rejects.NextPage(listed); len(page) > 0; page, rest = rejects.NextPage(rest) {
			if !yield(r.readPage(ctx, nodes, failed, store, page)) {
				return
			}
		}
	}
}

// readPage asks each node for what those before it lacked. A node that has failed is not waited for again.
func (r *Rejected) readPage(ctx context.Context, nodes []string, failed map[string]error, store string, page []rejects.Summary) (tuples []rejects.Record, _ error) {
	found, missing := map[string]rejects.Record{}, rejects.IDs(page)
	var errs []error
	for _, node := range nodes {
		var f fetched
		if failed[node] == nil {
			f, failed[node] = ask(ctx, r, node, fetchCall, r.fetchHere, fetch{store, missing})
		}
		errs = append(errs, unread(node, f.Damaged, failed[node]))
		for _, t := range f.Tuples {
			found[t.ID] = t
		}
		missing = slices.DeleteFunc(missing, func(id string) bool { return found[id].ID == id })
		if len(missing) == 0 {
			errs = nil
			break
		}
	}
	for _, s := range page {
		if t, ok := found[s.ID]; ok {
			tuples = append(tuples, t)
		}
	}
	return tuples, errors.Join(errs...)
}

func (r *Rejected) listHere(_ context.Context, store string) (l listing, _ error) {
	err := r.view(store, func(j *journal) error {
		l = listing{j.summaries(), slices.Collect(maps.Keys(j.marks)), j.damaged}
		return nil
	})
	return l, err
}

func (r *Rejected) marksHere(_ context.Context, store string) (ids []string, _ error) {
	err := r.view(store, func(j *journal) error {
		ids = slices.Collect(maps.Keys(j.marks))
		return nil
	})
	return ids, err
}

func (r *Rejected) fetchHere(_ context.Context, in fetch) (out fetched, _ error) {
	var lines [][]byte
	if err := r.view(in.Store, func(j *journal) (err error) {
		lines, err = j.lines(in.IDs)
		return err
	}); err != nil {
		return out, err
	}
	for _, line := range lines {
		var t rejects.Record
		if parseLine(line, &t) {
			out.Tuples = append(out.Tuples, t)
		} else {
			out.Damaged++
		}
	}
	if out.Damaged == 0 {
		return out, nil
	}
	return out, r.view(in.Store, func(j *journal) error {
		j.file = nil // so that the index no longer claims them
		return nil
	})
}
