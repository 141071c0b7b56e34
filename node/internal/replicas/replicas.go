// Package replicas keeps what is too large for Raft on several nodes' disks: each topology's rejected tuples.
package replicas

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

const (
	// MaxStoreSize is how many bytes of one topology's rejected tuples a node holds.
	MaxStoreSize = 128 << 20
	copyLimit    = 5 * time.Second
	readLimit    = time.Minute
)

const addCall = rpc.Method[addition, struct{}]("add-rejected")

type addition struct {
	Store  string           `json:"store"`
	Tuples []rejects.Record `json:"tuples"`
	// Restored lifts MaxStoreSize, for tuples that the cluster has accepted already.
	Restored bool `json:"restored,omitempty"`
}

var storePattern = regexp.MustCompile(`^[0-9a-f]{1,64}$`)

// Rejected holds this node's copies of rejected tuples, with a journal for each store id.
type Rejected struct {
	dir, self string
	network   *peer.Network
	peers     func() []string
	copies    func() int
	// repairedWith lists the peers when every tuple here last had repairedTo copies, or as many as they allow.
	repairedWith []string
	repairedTo   int
	// needsRepair is set when a copy may be missing all the same. greeted has the peers that know of this node's start.
	needsRepair atomic.Bool
	greeted     map[string]bool

	mu       sync.Mutex
	journals map[string]*journal
}

// Open starts to serve the folder. Peers lists the other live nodes, in order, and copies says how many nodes should have each tuple.
func Open(dir, self string, network *peer.Network, peers func() []string, copies func() int) (*Rejected, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	r := &Rejected{dir: dir, self: self, network: network, peers: peers, copies: copies, journals: map[string]*journal{}, greeted: map[string]bool{}}
	addCall.Handle(network, func(_ context.Context, a addition) (struct{}, error) { return struct{}{}, r.addHere(a) })
	listCall.Handle(network, r.listHere)
	marksCall.Handle(network, r.marksHere)
	fetchCall.Handle(network, r.fetchHere)
	startedCall.Handle(network, func(context.Context, struct{}) (struct{}, error) {
		r.needsRepair.Store(true)
		return struct{}{}, nil
	})
	knownCall.Handle(network, r.knownHere)
	handOverCall.Handle(network, func(ctx context.Context, targets []string) (struct{}, error) {
		return struct{}{}, r.repairAll(ctx, targets)
	})
	removeCall.Handle(network, func(_ context.Context, in removal) (struct{}, error) { return struct{}{}, r.removeHere(in) })
	raiseCall.Handle(network, func(_ context.Context, in removal) (struct{}, error) { return struct{}{}, r.raiseHere(in) })
	compactCall.Handle(network, func(_ context.Context, in removal) (struct{}, error) { return struct{}{}, r.compactHere(in) })
	return r, nil
}

// Add returns once the tuples are on this node's disk and, if any other node is alive, on at least one more.
func (r *Rejected) Add(ctx context.Context, store string, tuples []rejects.Record) error {
	return r.add(ctx, addition{Store: store, Tuples: tuples})
}

// Restore is Add with no limit, since a backup has what many nodes held.
func (r *Rejected) Restore(ctx context.Context, store string, tuples []rejects.Record) error {
	for chunk, rest := rejects.NextChunk(tuples); len(chunk) > 0; chunk, rest = rejects.NextChunk(rest) {
		if err := r.add(ctx, addition{Store: store, Tuples: chunk, Restored: true}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rejected) add(ctx context.Context, a addition) error {
	if err := r.addHere(a); err != nil {
		return err
	}
	if made, err := r.copyOut(ctx, a, r.peers(), r.copies()-1, copyLimit); made == 0 {
		return err
	}
	return nil
}

// copyOut gives tuples to a number of some peers. If too few take them, it leaves the rest to Repair and returns why.
func (r *Rejected) copyOut(ctx context.Context, a addition, peers []string, wanted int, limit time.Duration) (made int, _ error) {
	var errs []error
	next, _ := slices.BinarySearch(peers, r.self) // each node's copies go to the next, which spreads them evenly
	for _, node := range slices.Concat(peers[next:], peers[:next]) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		_, err := addCall.Call(ctx, r.network, node, a)
		cancel()
		if err != nil {
			errs = append(errs, fmt.Errorf("copy rejected tuples: %w", err))
		} else if made++; made == wanted {
			return made, nil
		}
	}
	if len(errs) > 0 || made == 0 {
		r.needsRepair.Store(true)
	}
	return made, errors.Join(errs...)
}

// Stores lists the ids of the stores on this node.
func (r *Rejected) Stores() ([]string, error) {
	entries, err := os.ReadDir(r.dir)
	var stores []string
	for _, entry := range entries {
		if storePattern.MatchString(entry.Name()) {
			stores = append(stores, entry.Name())
		}
	}
	return stores, err
}

// Discard removes this node's copy of a store.
func (r *Rejected) Discard(store string) error {
	path, err := r.path(store)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.journals, store)
	return os.Remove(path)
}

func (r *Rejected) path(store string) (string, error) {
	if !storePattern.MatchString(store) {
		return "", fmt.Errorf("%q is not the id of a store", store)
	}
	return filepath.Join(r.dir, store), nil
}

func (r *Rejected) addHere(a addition) error {
	limit := int64(MaxStoreSize)
	if a.Restored {
		limit = math.MaxInt64
	}
	return r.change(a.Store, func(j *journal) error { return j.add(a.Tuples, limit) })
}

// change is view for a journal that must have a file.
func (r *Rejected) change(store string, edit func(*journal) error) error {
	return r.view(store, func(j *journal) error {
		if err := j.create(); err != nil {
			return err
		}
		return edit(j)
	})
}

// view calls use with the lock held, and the journal's index up to date.
func (r *Rejected) view(store string, use func(*journal) error) error {
	path, err := r.path(store)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	j := r.journals[store]
	if j == nil {
		j = newJournal(path)
	}
	if err := j.refresh(); err != nil {
		return err
	}
	err = use(j)
	if j.size > 0 { // Discard is never called for a store with no file
		r.journals[store] = j
	}
	return err
}
