package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gale/gale/transport/peer"
)

// copyLimit is how long one blob may take to reach a node.
const copyLimit = 10 * time.Minute

const (
	readCall = peer.Download[string]("blob")
	// keepCall returns once the node has the blob on its disk.
	keepCall = peer.Method[string, struct{}]("keep-blob")
)

// Exchange is a Store that shares its blobs with the other nodes'.
type Exchange struct {
	*Store
	network *peer.Network
	peers   func() []string
	fetches singleflight.Group
}

// NewExchange starts to serve the store. Peers lists the other live nodes.
func NewExchange(store *Store, network *peer.Network, peers func() []string) *Exchange {
	e := &Exchange{Store: store, network: network, peers: peers}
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

func (e *Exchange) download(hash string) error {
	ctx, cancel := context.WithTimeout(context.Background(), copyLimit)
	defer cancel()
	errs := []error{fmt.Errorf("no live node could supply the code %.12s", hash)}
	peers := e.peers()
	for _, i := range rand.Perm(len(peers)) {
		content, err := readCall.Open(ctx, e.network, peers[i], hash)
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
