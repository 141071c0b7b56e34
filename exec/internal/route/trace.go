package route

import "github.com/gale/gale/exec/tuple"

// TraceSource is that of the root which marks a traced tree's tuples. Like laps it is no tree, and is inherited
// wherever anchors are, in every mode. It names no task, and sorts after every other source.
const TraceSource = 1<<64 - 1<<20

// TraceRoot returns the root of a traced tree.
func TraceRoot(tree uint64) tuple.Root { return tuple.Root{Source: TraceSource, Sequence: tree} }

// IsTrace reports whether a root marks a traced tree.
func IsTrace(root tuple.Root) bool { return root.Source == TraceSource }

// IsMark reports whether a root is no tree, but a count of laps or the mark of a trace.
func IsMark(root tuple.Root) bool { return IsLaps(root) || IsTrace(root) }
