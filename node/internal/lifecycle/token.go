package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// rotateLimit is how long a request waits for a change of token.
const rotateLimit = time.Minute

// Rotate changes the cluster's token.
func (m *Manager) Rotate(ctx context.Context, request api.Rotation) error {
	next, err := transport.ParseToken(request.Token)
	if err != nil {
		return failure(Invalid, "%v", err)
	}
	state, err := m.Log.Sync(ctx)
	if err != nil {
		return err
	}
	alive := m.Alive()
	for _, id := range slices.Sorted(maps.Keys(state.Nodes)) {
		if !slices.Contains(alive, id) {
			return failure(Conflict, "node %s is dead, and would be locked out; start it, or run `gale remove %[1]s`", id)
		}
	}
	old, to := m.Keys().Issuer(), next.Fingerprint()
	if old == next {
		return failure(Invalid, "that is the cluster's token already")
	}
	if err := m.Log.Propose(ctx, fsm.Rotate{From: old.Fingerprint(), To: to, Sealed: old.Seal([]byte(next.Reveal()), to)}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, rotateLimit)
	defer cancel()
	if _, err := m.Log.Await(ctx, func(s *fsm.State) bool { return s.Rotation.To != to || !s.Rotation.UnderWay() }); err != nil {
		return fmt.Errorf("the change of token waits for the nodes %s, and goes on when they are back or removed; "+
			"`gale token` on a node prints the token that holds", strings.Join(m.Log.State().Unconfirmed(), ", "))
	}
	return nil
}
