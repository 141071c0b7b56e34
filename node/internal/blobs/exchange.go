package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gale/gale/transport/peer"
	"github.com/gale/gale/transport/rpc"
)

// copyLimit is how long one blob may take to reach a node.
const copyLimit = 10 * time.Minute

// awaitLimit is how long Await goes on trying.
const awaitLimit, awaitPause = 30 * time.Second, time.Second

const (
	readCall = rpc.Stream[string]("blob")
	// keepCall returns once the node has the blob on its disk.
	keepCall = rpc.Method[string, struct{}]("keep-blob")
)

// Exchange is a Store that shares its blobs with the other nodes'.
type Exchange struct {
	*Store
	network       *peer.Network
	peers, voters func() []string
	fetches       singleflight.Group
}

// NewExchange starts to serve the store. Peers lists the other live nodes.
func NewExchange(store *Store, network *peer.Network, peers, voters func() []string) *Exchange {
	e := &Exchange{Store: store, network: network, peers: peers, voters: voters}
	readCall.Handle(network, func(_ context.Context, hash string) (io.ReadCloser, error) {
		path, err := store.Find(hash)
		if err != nil {
			return nil, errors.New("it does not have the code")
		}
		return os.Open(path)
	})
	keepCall.Handle(network, func(ctx context.Context, hash string) (struct{}, error) {
		_, err := e.Fetch(ctx, hash)
		return struct{}{}, err
	})
	return e
}

// Fetch returns the path of a blob, after copying it from any peer that has it if this node does not.
func (e *Exchange) Fetch(ctx context.Context, hash string) (string, error) {
	if path, err := e.Find(hash); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	select {
	case result := <-e.fetches.DoChan(hash, func() (any, error) { return nil, e.download(hash) }):
		if result.Err != nil {
			return "", result.Err
		}
		return e.Find(hash)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// Await is Fetch for a blob that is known to be on some nodes, though they may be out of reach for a moment.
func (e *Exchange) Await(ctx context.Context, hash string) (string, error) {
	for deadline := time.Now().Add(awaitLimit); ; {
		path, err := e.Fetch(ctx, hash)
		if err == nil || time.Now().After(deadline) {
			return path, err
		}
		select {
		case <-ctx.Done():
			return "", err
		case <-time.After(awaitPause):
		}
	}
}

// sources returns the peers in the order to ask them: any one, which spreads the load, then the voters, most of which have all code.
func (e *Exchange) sources() []string {
	peers, voters := e.peers(), e.voters()
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	var likely, rest []string
	for i, node := range peers {
		if i == 0 || slices.Contains(voters, node) {
			likely = append(likely, node)
		} else {
			rest = append(rest, node)
		}
	}
	return append(likely, rest...)
}

func (e *Exchange) download(hash string) error {
	ctx, cancel := context.WithTimeout(context.Background(), copyLimit)
	defer cancel()
	errs := []error{fmt.Errorf("no live node could supply the code %.12s", hash)}
	for _, node := range e.sources() {
		content, err := readCall.Open(ctx, e.network, node, hash)
		if err == nil {
			err = e.Put(hash, content)
			content.Close()
		}
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Replicate returns once a majority of the voters have the blob on their disks. Self is this node.
func (e *Exchange) Replicate(ctx context.Context, hash, self string, voters []string) error {
	if _, err := e.Fetch(ctx, hash); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, copyLimit)
	defer cancel() // a voter that has begun to copy goes on by itself
	results := make(chan error, len(voters))
	for _, voter := range voters {
		go func() {
			var err error
			if voter != self {
				_, err = keepCall.Call(ctx, e.network, voter, hash)
			}
			results <- err
		}()
	}
	errs := []error{fmt.Errorf("the code did not reach a majority of the %d voters", len(voters))}
	copies := 0
	for range voters {
		if err := <-results; err != nil {
			errs = append(errs, err)
		} else if copies++; copies > len(voters)/2 {
			return nil
		}
	}
	return errors.Join(errs...)
}
