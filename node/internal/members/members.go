// Package members finds a node's cluster, and tracks by gossip which nodes are alive and where.
package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/transport"
	"github.com/gale/gale/transport/gossip"
)

const (
	// probeInterval sets how soon a node is given up: one interval for a probe to fail, and four for the node to deny it.
	// Above ten nodes the four grow with the logarithm of their number.
	probeInterval  = 200 * time.Millisecond
	rejoinInterval = 2 * time.Second
	// maxRejoins is how many missing nodes, and how many seeds, are sought in one round.
	maxRejoins = 4
)

// Options is what a List needs.
type Options struct {
	Endpoint transport.Network
	// Advertise is the HOST:PORT at which others reach this node.
	Advertise string
	// File keeps peers' addresses, so that a restart needs no seeds.
	File   string
	Seeds  []string
	Logger *slog.Logger
}

// List is this node's view of the others.
type List struct {
	Options
	transport *gossip.Transport
	// gossip is replaced when the advertised name comes to mean another address.
	gossip  atomic.Pointer[memberlist.Memberlist]
	started time.Time
	// moved tells Run that the addresses need saving.
	moved chan struct{}

	mu      sync.Mutex
	members map[string]member
}

type member struct {
	address string
	// silentSince is zero while it is alive.
	silentSince time.Time
	// lost means that gossip has given it up. Any other that is silent may only have yet to be found.
	lost bool
}

// Start begins to gossip. Run then finds the peers.
func Start(o Options) (*List, error) {
	l := &List{Options: o, started: time.Now(), moved: make(chan struct{}, 1), members: map[string]member{}}
	if err := l.load(); err != nil {
		return nil, err
	}
	addresses, err := resolve(context.Background(), o.Advertise)
	if err != nil {
		return nil, fmt.Errorf("look up the advertised address: %w", err)
	}
	l.transport = gossip.New(o.Endpoint)
	if err := l.gossipAt(addresses[0]); err != nil {
		return nil, errors.Join(err, l.transport.Close())
	}
	return l, nil
}

// gossipAt starts a list that knows only this node.
func (l *List) gossipAt(address netip.AddrPort) error {
	l.transport.Advertise(address)
	config := memberlist.DefaultLANConfig()
	config.Name = l.Endpoint.Node()
	config.Transport = l.transport
	config.UDPBufferSize = gossip.MaxPacket
	config.ProbeInterval, config.ProbeTimeout = probeInterval, probeInterval/2
	config.GossipInterval, config.PushPullInterval = 100*time.Millisecond, 5*time.Second
	config.TCPTimeout = 3 * time.Second
	config.DeadNodeReclaimTime = time.Nanosecond // a dead node may return on a new address at once
	config.Events, config.Conflict = events{l}, events{l}
	config.Logger = slog.NewLogLogger(l.Logger.Handler(), slog.LevelDebug)
	list, err := memberlist.Create(config)
	if err != nil {
		return fmt.Errorf("start gossip: %w", err)
	}
	l.gossip.Store(list)
	return nil
}

// Close stops gossip.
func (l *List) Close() error { return errors.Join(l.gossip.Load().Shutdown(), l.transport.Close()) }

// Address is a transport.Directory.
func (l *List) Address(node string) (string, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m, known := l.members[node]
	return m.address, known
}

// Alive returns the ids of the live nodes, this one included, in order.
func (l *List) Alive() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var alive []string
	for id, m := range l.members {
		if m.silentSince.IsZero() {
			alive = append(alive, id)
		}
	}
	slices.Sort(alive)
	return alive
}

// DeadFor returns how long this node has held another to be dead: 0 if it is alive.
func (l *List) DeadFor(node string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch m, known := l.members[node]; {
	case !known:
		return time.Since(l.started)
	case m.silentSince.IsZero():
		return 0
	default:
		return time.Since(m.silentSince)
	}
}

// Lost reports whether gossip has heard from a node, and has since given it up.
func (l *List) Lost(node string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.members[node].lost
}

// Forget stops seeking a node, unless it is alive.
func (l *List) Forget(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.members[node].silentSince.IsZero() {
		delete(l.members, node)
	}
}

// Run keeps seeking missing nodes until ctx ends, since gossip alone never heals a partition.
func (l *List) Run(ctx context.Context) {
	var seeking sync.WaitGroup
	defer seeking.Wait()
	seeking.Go(func() {
		for ctx.Err() == nil {
			l.followName(ctx)
			l.rejoin(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(rejoinInterval):
			}
		}
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.moved:
			if err := l.save(); err != nil {
				l.Logger.Warn("cannot save the peers' addresses", "error", err)
			}
		}
	}
}

// rejoinTargets chooses whom to seek in one round. Each costs both ends an exchange of all that they know,
// so a node seeks only a few and, if it has company, none that gossip may yet hear from.
func rejoinTargets(members map[string]member, seeds []string, now time.Time) []string {
	var missing []string
	alive := map[string]bool{}
	for _, m := range members {
		if m.silentSince.IsZero() {
			alive[m.address] = true
		}
	}
	alone := len(alive) <= 1
	for id, m := range members {
		if !m.silentSince.IsZero() && (alone || now.Sub(m.silentSince) >= rejoinInterval) {
			missing = append(missing, id+"/"+m.address)
		}
	}
	if !alone && len(missing) == 0 {
		return nil
	}
	seeds = slices.DeleteFunc(slices.Clone(seeds), func(seed string) bool { return alive[seed] })
	return append(anyOf(missing), anyOf(seeds)...)
}

func anyOf(targets []string) []string {
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
	return targets[:min(len(targets), maxRejoins)]
}

func (l *List) rejoin(ctx context.Context) {
	l.mu.Lock()
	targets := rejoinTargets(l.members, l.Seeds, time.Now())
	l.mu.Unlock()
	tried := make(chan struct{}, len(targets))
	for _, target := range targets {
		go func() {
			_, _ = l.gossip.Load().Join([]string{target}) // the next round tries again
			tried <- struct{}{}
		}()
	}
	for range targets {
		select {
		case <-tried:
		case <-ctx.Done():
		}
	}
}

func (l *List) load() error {
	data, err := os.ReadFile(l.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var addresses map[string]string
	if err := json.Unmarshal(data, &addresses); err != nil {
		l.Logger.Warn("a file is damaged, and will be written anew; if no node finds this one, pass --join", "file", l.File, "error", err)
		return nil
	}
	for id, address := range addresses {
		l.members[id] = member{address: address, silentSince: l.started}
	}
	return nil
}

func (l *List) save() error {
	addresses := map[string]string{}
	l.mu.Lock()
	for id, m := range l.members {
		addresses[id] = m.address
	}
	l.mu.Unlock()
	data, err := json.Marshal(addresses)
	if err != nil {
		return err
	}
	return durable.WriteFile(l.File, data)
}

// events runs under memberlist's lock, so it must not block or call back.
type events struct{ *List }

func (e events) NotifyUpdate(n *memberlist.Node) { e.NotifyJoin(n) }

func (e events) NotifyJoin(n *memberlist.Node) {
	was, _ := e.Address(n.Name)
	if e.set(n.Name, member{address: n.Address()}); was != n.Address() {
		select {
		case e.moved <- struct{}{}:
		default:
		}
	}
	if n.Name != e.Endpoint.Node() {
		go e.Logger.Info("a node is alive", "node", n.Name, "address", n.Address())
	}
}

func (e events) NotifyLeave(n *memberlist.Node) {
	e.set(n.Name, member{address: n.Address(), silentSince: time.Now(), lost: true})
	go e.Logger.Warn("a node does not answer", "node", n.Name, "address", n.Address())
	go e.Endpoint.DropIfSilent(n.Name)
}

func (e events) NotifyConflict(existing, other *memberlist.Node) {
	go e.Logger.Warn("one node id has two addresses: the node has just moved, or its data folder was copied",
		"node", existing.Name, "address", existing.Address(), "other", other.Address())
}

func (e events) set(node string, m member) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.members[node] = m
}
