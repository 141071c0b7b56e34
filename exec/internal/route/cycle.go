package route

import (
	"cmp"
	"slices"

	"github.com/gale/gale/exec/tuple"
)

// Cycles returns the groups of bolts in which each feeds every other, and itself. Every worker finds the same order.
func (g *Graph) Cycles() (cycles [][]string) {
	if len(g.back) == 0 {
		return nil
	}
	upstream, placed := map[string]map[string]bool{}, map[string]bool{}
	for _, c := range g.topology.Components {
		upstream[c.ID] = g.topology.Upstream(c.ID)
	}
	for _, c := range g.topology.Components {
		var members []string
		for _, other := range g.topology.Components {
			if !placed[other.ID] && upstream[c.ID][other.ID] && upstream[other.ID][c.ID] {
				members, placed[other.ID] = append(members, other.ID), true
			}
		}
		if members != nil {
			cycles = append(cycles, members)
		}
	}
	return cycles
}

// Stages returns the bolts that are told when a spout's request is complete, each stage after those that feed it.
// The bolts of one cycle share a stage, which is cyclic.
func (g *Graph) Stages(spout string) (stages [][]string, cyclic []bool) {
	var bolts []string
	upstream, depth := map[string]map[string]bool{}, map[string]int{}
	for _, c := range g.topology.Components {
		if !c.Completes {
			continue
		}
		if upstream[c.ID] = g.topology.Upstream(c.ID); upstream[c.ID][spout] {
			if bolts, depth[c.ID] = append(bolts, c.ID), len(upstream[c.ID]); !upstream[c.ID][c.ID] {
				depth[c.ID]++
			}
		}
	}
	slices.SortStableFunc(bolts, func(a, b string) int { return cmp.Compare(depth[a], depth[b]) })
	for _, id := range bolts {
		i := slices.IndexFunc(stages, func(stage []string) bool { return upstream[id][stage[0]] && upstream[stage[0]][id] })
		if i < 0 {
			i, stages, cyclic = len(stages), append(stages, nil), append(cyclic, upstream[id][id])
		}
		stages[i] = append(stages[i], id)
	}
	return stages, cyclic
}

// A tuple that has been round a cycle has one more root, which is no tree: its source names no task, and its
// sequence counts laps. So the count is inherited wherever anchors are, and other tuples carry nothing.
var lapSource = tuple.NewSource(0, ^uint64(0))

// IsLaps reports whether a root is a count of laps.
func IsLaps(root tuple.Root) bool { return root.Source == lapSource }

// Trees returns the roots that are trees.
func Trees(roots []tuple.Root) []tuple.Root {
	if !slices.ContainsFunc(roots, IsMark) {
		return roots
	}
	return slices.DeleteFunc(slices.Clone(roots), IsMark)
}

// AppendLaps appends the roots that count laps.
func AppendLaps(to, roots []tuple.Root) []tuple.Root {
	for _, root := range roots {
		if IsLaps(root) {
			to = append(to, root)
		}
	}
	return to
}

// Lap leaves one count among the roots, in place and last: one more than the highest.
func Lap(roots []tuple.Root) (_ []tuple.Root, laps uint64) {
	trees := roots[:0]
	for _, root := range roots {
		if IsLaps(root) {
			laps = max(laps, root.Sequence)
		} else {
			trees = append(trees, root)
		}
	}
	return append(trees, tuple.Root{Source: lapSource, Sequence: laps + 1}), laps + 1
}

// Weight is about the memory that a batch takes.
func Weight(b *tuple.Batch) int64 {
	const batchSize, runSize = 128, 24
	return int64(batchSize + runSize*len(b.Runs) + len(b.Data))
}

// Weigh shares a batch's weight among its trees. Tuples that are in none count for the zero Root.
func Weigh(b *tuple.Batch, weights map[tuple.Root]int64) {
	var tree tuple.Root
	for _, run := range b.Runs {
		if tree.Source == 0 && run.Source != 0 && !IsMark(run.Root) {
			tree = run.Root
		}
		if run.Count > 0 {
			weights[tree] += Weight(b) * int64(run.Count) / int64(b.Count)
			tree = tuple.Root{}
		}
	}
}
