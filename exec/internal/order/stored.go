package order

import (
	"cmp"
	"slices"
	"time"

	"github.com/gale/gale/exec/internal/task"
)

// Inputs that were stored with a commit keep their order, whatever number of tasks each bolt has when they are restored.
//
// Their numbers then all have one origin. A number begins with the height of its split above the end of the graph,
// since of two tuples on one path, that which has come further is the earlier.

const (
	heightShift = 59
	maxHeight   = 1<<(64-heightShift) - 1
)

// firstNumber returns one that is above all those given out at a bolt's input so far, even by an earlier process.
func (p *plan) firstNumber(bolt string) uint64 {
	return p.heights[bolt]<<heightShift | uint64(time.Now().UnixNano())/8
}

// Replan keeps those bolts stages that have carried the numbers of stored inputs, even if they now have one task. Their output must still be merged
// with what waits downstream, and a split that moved down would give later tuples lower numbers.
func (f *Feature) Replan(numbered []string) (changed bool) {
	kept := slices.DeleteFunc(slices.Clone(numbered), func(bolt string) bool { return f.usual.stages[bolt] })
	if changed = !slices.Equal(kept, f.plan.kept); changed {
		f.plan = newPlan(f.worker.Topology, f.worker.Flow.Layout, kept)
	}
	return changed
}

// TaskFor keeps the stored tuples of one number together with those that are still to follow them.
func (f *Feature) TaskFor(bolt string, tags []task.Tag) (index int, decided bool) {
	turn := turnOf(tags)
	return turnFor(turn.Sequence) % len(f.worker.Flow.Layout.Tasks(bolt)), turn.Source == restored
}

// Sequence sorts a task's stored inputs, which come in the order in which they were stored, and gives them the tags that it needs now.
func (*Feature) Sequence(t *task.Task, inputs []*task.StoredInput) {
	r, _ := t.Exec.Buffer.(*receiver)
	fused := t.Component.ID != t.Exec.Component
	if fused && r != nil && !r.plan.stages[t.Component.ID] {
		r = nil
	}
	turns := map[*task.StoredInput]numbered{}
	for _, in := range inputs {
		if r != nil && r.forwards {
			in.Forwarded = in.Forwarded || fused // it has been through the stage's first bolt
			r.number(in)
		}
		turns[in] = turnOf(in.Tags)
		if r == nil {
			in.Tags = slices.DeleteFunc(in.Tags, isStored)
		}
	}
	slices.SortStableFunc(inputs, func(a, b *task.StoredInput) int {
		first, second := turns[a], turns[b]
		return cmp.Or(cmp.Compare(first.Sequence, second.Sequence), slices.Compare(first.places[:], second.places[:]))
	})
}

func isStored(tag task.Tag) bool {
	_, isPlace := placeOf(tag)
	return isPlace || tag.Source == restored
}

func turnOf(tags []task.Tag) (n numbered) {
	for _, tag := range tags {
		if level, isPlace := placeOf(tag); isPlace {
			n.places[level] = tag.Sequence
		} else if tag.Source == restored {
			n.Tag = tag
		}
	}
	return n
}

// number gives an input of a stage what it lacks if it was stored when the bolt was none. That is the same at each restore.
func (r *receiver) number(in *task.StoredInput) {
	turn := turnOf(in.Tags)
	if level := slices.Index(turn.places[:], 0); turn.Source == 0 {
		in.Tags = append(in.Tags, task.Tag{Source: restored, Sequence: r.plan.heights[r.exec.Component]<<heightShift | in.Ordinal})
	} else if level >= 0 && !in.Forwarded && r.plan.keyed[r.exec.Component] {
		in.Tags = append(in.Tags, task.Tag{Source: firstPlace + uint64(level)<<20, Sequence: in.Ordinal})
	}
}

func (r *receiver) Stages() []string { return r.plan.stagesTo[r.exec.Component] }

// Stored gives each number the origin restored, since its own may not outlast the attempt.
func (r *receiver) Stored(tags []task.Tag) (stored []task.Tag) {
	for _, tag := range tags {
		if _, isPlace := placeOf(tag); isPlace {
			stored = append(stored, tag)
		} else if r.senders[tag.Source] != nil {
			stored = append(stored, task.Tag{Source: restored, Sequence: tag.Sequence})
		}
	}
	return stored
}
