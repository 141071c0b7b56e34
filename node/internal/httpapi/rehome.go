package httpapi

import (
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/fsm"
)

// rehomed returns a name's positions from a backup. A partition that is one node's has a key that starts with "NODE:".
// Where the heir stands in for a node that the cluster lacks, it gets that node's, or the restored state would count them twice.
func rehomed(backup *fsm.State, name string, cluster *fsm.State, heir string) map[string]conf.Positions {
	all := map[string]conf.Positions{}
	for spout, positions := range backup.Kept[name].Positions {
		all[spout] = positions
		home := homeOf(backup, name, spout)
		if _, here := cluster.Nodes[home]; here || home == "" {
			continue
		}
		all[spout] = conf.Positions{}
		for key, position := range positions {
			if rest, ok := strings.CutPrefix(key, home+":"); ok {
				key = heir + ":" + rest
			}
			all[spout][key] = position
		}
	}
	return all
}

// homeOf returns the node that its submit pinned a spout to, or "". After a kill, that is the only node with positions.
func homeOf(state *fsm.State, name, spout string) (home string) {
	if run, ok := state.Named(name); ok {
		if c := run.Topology.Component(spout); c != nil && c.On.Node == run.Home {
			return run.Home
		}
		return ""
	}
	for key := range state.Kept[name].Positions[spout] {
		node, _, _ := strings.Cut(key, ":")
		if _, known := state.Nodes[node]; known && node != home {
			if home != "" {
				return ""
			}
			home = node
		}
	}
	return home
}
