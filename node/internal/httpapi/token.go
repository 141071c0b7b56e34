package httpapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
	"github.com/gale/gale/transport"
)

// rotateLimit is how long a request waits for a change of token.
const rotateLimit = time.Minute

func (c *Cluster) rotate(r *http.Request) (none struct{}, err error) {
	request, err := decode[api.Rotation](r)
	if err != nil {
		return none, err
	}
	next, err := transport.ParseToken(request.Token)
	if err != nil {
		return none, failure(http.StatusBadRequest, "%v", err)
	}
	state, err := c.Log.Sync(r.Context())
	if err != nil {
		return none, err
	}
	alive := c.Alive()
	for _, id := range slices.Sorted(maps.Keys(state.Nodes)) {
		if !slices.Contains(alive, id) {
			return none, failure(http.StatusConflict, "node %s is dead, and would be locked out; start it, or run `gale remove %[1]s`", id)
		}
	}
	old, to := c.Keys().Issuer(), next.Fingerprint()
	if old == next {
		return none, failure(http.StatusBadRequest, "that is the cluster's token already")
	}
	if err := c.Log.Propose(r.Context(), fsm.Rotate{From: old.Fingerprint(), To: to, Sealed: old.Seal([]byte(next.Reveal()), to)}); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), rotateLimit)
	defer cancel()
	if _, err := c.Log.Await(ctx, func(s *fsm.State) bool { return s.Rotation.To != to || !s.Rotation.UnderWay() }); err != nil {
		return none, fmt.Errorf("the change of token waits for the nodes %s, and goes on when they are back or removed; "+
			"`gale token` on a node prints the token that holds", strings.Join(c.Log.State().Unconfirmed(), ", "))
	}
	return none, nil
}
