package topology_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
)

var seeds = flag.Int("seeds", 60, "how many random topologies to try")

// Token is a tuple that knows the spout emits whose trees it is in. One of several is a number in books.groups.
type Token struct{ Group, Key int }

// books is an account of every tree, kept apart from gale's own.
type books struct {
	t      *testing.T
	mu     sync.Mutex
	random *rand.Rand
	trees  []*treeAccount
	groups [][]*treeAccount
	faults float64
}

type treeAccount struct {
	// unfinished counts the tuples that were sent and have not been processed. Spoilt means that one failed.
	unfinished int
	spoilt     bool
	outcomes   int
	// orphaned means that the spout instance that emitted it is gone.
	orphaned bool
}

func (b *books) chance(p float64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.random.Float64() < p
}

func (b *books) change(group int, edit func(*treeAccount)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tree := range b.groups[group] {
		edit(tree)
	}
}

func (b *books) token(trees ...*treeAccount) Token {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.groups = append(b.groups, trees)
	return Token{Group: len(b.groups) - 1, Key: b.random.IntN(20)}
}

func (b *books) join(tokens []Token) Token {
	var trees []*treeAccount
	for _, token := range tokens {
		b.change(token.Group, func(tree *treeAccount) {
			if !slices.Contains(trees, tree) {
				trees = append(trees, tree)
			}
		})
	}
	return b.token(trees...)
}

// sent follows an emit. Its anchors are still unfinished, so no count that matters is ever zero too soon.
func (b *books) sent(token Token, to []int) {
	b.change(token.Group, func(tree *treeAccount) { tree.unfinished += len(to) })
}

func (b *books) finished(token Token) {
	b.change(token.Group, func(tree *treeAccount) { tree.unfinished-- })
}

// randomSpout gives every emit a new id, so nothing is ever set aside for its attempts.
type randomSpout struct {
	*books
	left int
	open map[uint64]*treeAccount
	next uint64
}

func (s *randomSpout) Next(_ context.Context, o *topology.SpoutOut[Token]) error {
	if s.left == 0 {
		return io.EOF
	}
	tree := &treeAccount{}
	token := s.token(tree)
	s.left, s.next, s.open[s.next] = s.left-1, s.next+1, tree
	s.change(token.Group, func(*treeAccount) { s.trees = append(s.trees, tree) })
	o.Emit(s.next-1, token)
	s.sent(token, o.SentTo())
	return nil
}

func (s *randomSpout) end(id uint64, acked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tree := s.open[id]
	if tree.outcomes++; acked && (tree.unfinished != 0 || tree.spoilt) {
		s.t.Errorf("a tree was acked as %+v", *tree)
	}
	if !acked && s.faults == 0 {
		s.t.Error("a tree failed, and nothing was wrong")
	}
}

func (s *randomSpout) Ack(id uint64)  { s.end(id, true) }
func (s *randomSpout) Fail(id uint64) { s.end(id, false) }

func (s *randomSpout) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tree := range s.open {
		tree.orphaned = s.faults > 0
	}
	return nil
}

// randomBolt emits, holds, joins, rejects, fails, panics, dawdles and forgets.
type randomBolt struct {
	*books
	holds  bool
	tokens []Token
	held   []topology.Held
}

func (b *randomBolt) Process(in Token, o *topology.Out[Token]) error {
	if b.chance(0.01) {
		time.Sleep(5 * time.Millisecond)
	}
	for n := 0; n < 2 && b.chance(0.5); n++ {
		o.Emit(in)
		b.sent(in, o.SentTo())
	}
	switch {
	case b.chance(b.faults):
		return errBad
	case b.chance(b.faults / 4):
		panic(errBad)
	case b.chance(b.faults / 4):
		o.Hold()
	case b.chance(0.01):
		return topology.Unavailable(errBad)
	case b.chance(0.02):
		b.finished(in)
		return topology.Reject(errBad)
	case b.holds:
		b.tokens, b.held = append(b.tokens, in), append(b.held, o.Hold())
	default:
		b.finished(in)
	}
	return nil
}

func (b *randomBolt) Flush(_ topology.FlushReason, o *topology.Out[Token]) error {
	tokens, held := b.tokens, b.held
	if b.tokens, b.held = nil, nil; len(held) == 0 {
		return nil
	}
	joined := b.join(tokens)
	o.EmitFrom(joined, held...)
	b.sent(joined, o.SentTo())
	if b.chance(b.faults) {
		b.change(joined.Group, func(tree *treeAccount) { tree.spoilt = true })
		return errBad
	}
	for _, token := range tokens {
		b.finished(token)
	}
	o.Settle(nil, held...)
	return nil
}

func randomInput(r *rand.Rand, s topology.Stream[Token]) topology.Input[Token] {
	inputs := []topology.Input[Token]{s.Shuffle(), s.Fields("key"), s.PartialKey("key"), s.All(), s.Global(), s.LocalOrShuffle(),
		s.None(), s.None(), s.None(), s.Custom(func(_ *topology.Task, targets []int) topology.Grouper {
			return func(chosen []int, t topology.Tuple) []int {
				key, _ := t.Field("key").Int()
				return append(chosen, targets[:int(key)%(len(targets)+1)]...)
			}
		})}
	return inputs[r.IntN(len(inputs))]
}

func randomTopology(r *rand.Rand, b *books) *topology.Topology {
	topo := workers(1+r.IntN(3)).Set(conf.KeyTimeout, 10).Set(conf.KeyMaxPending, []int{0, 1, 10}[r.IntN(3)])
	var streams []topology.Stream[Token]
	for i := range 1 + r.IntN(2) {
		streams = append(streams, topology.AddSpout(topo, fmt.Sprint("spout-", i), 1+r.IntN(2), func() *randomSpout {
			return &randomSpout{books: b, left: 60, open: map[uint64]*treeAccount{}}
		}).Stream)
	}
	for i := range 1 + r.IntN(5) {
		holds, parallelism := r.IntN(3) == 0, 1+r.IntN(2)
		bolt := topology.AddBolt(topo, fmt.Sprint("bolt-", i), parallelism, func() *randomBolt { return &randomBolt{books: b, holds: holds} })
		bolt.Tasks(parallelism + r.IntN(4)/3)
		for _, from := range r.Perm(len(streams))[:min(1+r.IntN(3)/2, len(streams))] {
			bolt.From(randomInput(r, streams[from]))
		}
		streams = append(streams, bolt.Stream)
	}
	return topo
}

func TestEveryEmitGetsOneOutcomeAndAnAckMeansAllWasProcessed(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			b := &books{t: t, random: rand.New(rand.NewPCG(seed, 2)), faults: []float64{0, 0.01, 0.05}[seed%3]}
			tt.Run(t, randomTopology(r, b), func(t *testing.T, c *tt.Cluster) {
				for range 3 * min(seed%3, 1) {
					c.Advance(time.Duration(r.IntN(30)) * time.Millisecond)
					running := c.Workers()
					switch w := running[r.IntN(len(running))]; r.IntN(3) {
					case 0:
						c.KillTask(w.Executors[r.IntN(len(w.Executors))].First)
					case 1:
						c.KillWorker(w.ID)
					case 2:
						if len(running) > 1 {
							c.LoseWorker(w.ID)
						}
					}
				}
				c.WaitEnded()
				want(t, "some trees", len(b.trees) >= 60, true)
				for _, tree := range b.trees {
					if tree.outcomes > 1 || tree.outcomes == 0 && !tree.orphaned {
						t.Fatalf("a tree ended as %+v", *tree)
					}
				}
			})
		})
	}
}
