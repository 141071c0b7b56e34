package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/node/api"
)

// deployment is what a run is made from.
type deployment struct {
	// Version is as it is to run, with any parallelism that was set by hand.
	api.Version
	declared fsm.Declared
	// stamp has no Run if the version is new.
	stamp fsm.Stamp
	// home, if set, is the node that had the version's files when it first ran.
	home string
	// restarts lists the spouts that begin anew at a changed start.
	restarts []string
}

// deploymentOf returns what a run was made from.
func (m *Manager) deploymentOf(state *fsm.State, run fsm.Run) (deployment, error) {
	secrets, err := run.Secrets(m.Keys())
	return unsealed(secrets, run.Code, run.Home, state.StampOf(run)), err
}

// recorded returns what a version of the history was made from.
func (m *Manager) recorded(v fsm.Version) (deployment, error) {
	secrets, err := v.Secrets(m.Keys())
	return unsealed(secrets, v.Code, v.Home, v.Stamp), err
}

func unsealed(s fsm.Secrets, code fsm.Code, home string, stamp fsm.Stamp) deployment {
	d := deployment{declared: s.Declared, stamp: stamp}
	d.Version = api.Version{Topology: s.Topology, Programs: code.Programs, Args: s.Args, Archive: code.Archive, Source: s.Source}
	if d.declared.Components != nil {
		return d
	}
	// An older gale kept only what ran, in which it had pinned components with files to its home.
	d.declared = declaredBy(s.Topology)
	d.declared.Inferred = true
	for _, c := range s.Topology.Components {
		if len(c.LocalPaths) > 0 && c.On.Node == home {
			d.declared.Components[c.ID] = fsm.DeclaredComponent{Parallelism: c.Parallelism, Tasks: c.Tasks}
		}
	}
	return d
}

// redescribed reads a topology file that an older gale described again, since built-ins have changed their states and streams.
// That also tells the file's own parallelism and workers. If it cannot be read here, the stored description stands.
func (m *Manager) redescribed(ctx context.Context, d deployment) deployment {
	if !d.declared.Inferred || d.Source == nil || len(d.Programs) > 0 {
		return d
	}
	today, err := m.DescribeFile(ctx, fsm.Code{Archive: d.Archive}, nil, d.Source)
	if err != nil {
		return d
	}
	d.declared = declaredBy(today)
	for i := range today.Components {
		c := &today.Components[i]
		if ran := d.Topology.Component(c.ID); ran != nil {
			c.Parallelism, c.Tasks, c.On.Node = ran.Parallelism, ran.Tasks, ran.On.Node
		}
	}
	d.Topology.Components = today.Components
	return d
}

// newDeployment makes the next version of its topology's name. It has the hash of an equal one in the history, which may be from before a change of the token.
func (m *Manager) newDeployment(ctx context.Context, state *fsm.State, v api.Version) deployment {
	name := v.Topology.Name
	stamp := fsm.Stamp{Number: state.NextVersion(name), Hash: hashOf(v, m.Keys().Issuer().Reveal()), By: actorOf(ctx)}
	for _, past := range state.History(name) {
		if d, err := m.recorded(past); err == nil && bytes.Equal(canonical(d.asDeclared()), canonical(v)) {
			stamp.Hash = past.Hash
		}
	}
	return deployment{Version: v, declared: declaredBy(v.Topology), stamp: stamp}
}

func declaredBy(t conf.Topology) fsm.Declared {
	declared := fsm.Declared{Components: map[string]fsm.DeclaredComponent{}}
	if workers, set := t.Config[conf.KeyWorkers]; set {
		declared.Config = conf.Config{conf.KeyWorkers: workers}
	}
	for _, c := range t.Components {
		declared.Components[c.ID] = fsm.DeclaredComponent{Parallelism: c.Parallelism, Tasks: c.Tasks, Node: c.On.Node}
	}
	return declared
}

// asDeclared returns the version as its author gave it, without what the cluster or a rebalance has made of it.
func (d deployment) asDeclared() api.Version {
	v := d.Version
	config := v.Topology.Config.With(nil)
	delete(config, conf.KeyWorkers)
	v.Topology.Config = config.With(d.declared.Config)
	v.Topology.Components = slices.Clone(v.Topology.Components)
	for i := range v.Topology.Components {
		c := &v.Topology.Components[i]
		declared := d.declared.Components[c.ID]
		c.Parallelism, c.Tasks, c.On.Node = declared.Parallelism, declared.Tasks, declared.Node
	}
	return v
}

// canonical encodes all that tells one version from another. Neither its name nor the order of its components does.
func canonical(v api.Version) []byte {
	v.Topology.Name = ""
	if v.Source != nil {
		v.Source = new(*v.Source)
		v.Source.Plain = nil // it follows from the rest, and an older gale left it out
	}
	v.Topology.Components = slices.SortedFunc(slices.Values(v.Topology.Components), func(a, b conf.Component) int { return cmp.Compare(a.ID, b.ID) })
	return encoded(v)
}

// encoded is for values that came as JSON, and so always encode.
func encoded(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}

// hashOf is keyed, so that those who see it cannot try out guesses at a secret.
func hashOf(v api.Version, key string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte("gale version "))
	mac.Write(canonical(v))
	return hex.EncodeToString(mac.Sum(nil))
}

// alreadyRuns reports whether next is the version that runs. That may also have programs for platforms which the cluster has lost since.
func alreadyRuns(running, next api.Version) bool {
	if len(next.Programs) > 0 && !programsChange(running, next) {
		next.Programs = running.Programs
	}
	return bytes.Equal(canonical(running), canonical(next))
}

func programsChange(before, after api.Version) bool {
	for platform, hash := range after.Programs {
		if before.Programs[platform] != hash {
			return true
		}
	}
	return len(after.Programs) == 0 && len(before.Programs) > 0
}
