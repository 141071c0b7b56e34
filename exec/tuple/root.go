package tuple

// Root names one tuple tree. The zero Root is no tree.
type Root struct {
	// Source holds, from the top, a spout task's id in 16 bits, a random id for this start of it in 28,
	// and the tree's Mark. A mark rides here so that trees without one pay nothing.
	Source uint64
	// Sequence is never used twice by one Source, even for a replay.
	Sequence uint64
}

// NewSource returns the Source for one start of a spout task.
func NewSource(task int, random uint64) uint64 { return uint64(task)<<48 | random>>16&^markMask }

// Mark is what a spout tells bolts about a tree that has failed before.
type Mark uint32

const markMask = 1<<20 - 1

// Mark returns the tree's mark.
func (r Root) Mark() Mark { return Mark(r.Source & markMask) }

// Unmarked returns the Source that all the trees of this start of the spout task share.
func (r Root) Unmarked() uint64 { return r.Source &^ markMask }

// SourceTask returns the spout task of a Source.
func SourceTask(source uint64) int { return int(source >> 48) }
