package column

import "github.com/gale/gale/exec/tuple"

// Combiner keeps a partial aggregate for each group of a sender's rows. Groups are numbered from 0, in the order in which they first come.
//
// Its bolt then gets one tuple for a group: the key, null in every other field, and after the last field what Append gave.
type Combiner interface {
	// Add takes each row that a batch selects into the group at the same place in groups. There are count groups so far.
	Add(in *Batch, groups []int32, count int)
	// Append adds a group's partial aggregate to a row, as one value that is neither null nor bytes.
	Append(row *tuple.Row, group int)
	// Reset forgets every group.
	Reset()
}
