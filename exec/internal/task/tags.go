package task

import (
	"slices"

	"github.com/gale/gale/exec/internal/acker"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/tuple"
)

// Tag labels a tuple, and all that is anchored to it. Most name its tree or, in transactions, its place in its partition.
type Tag = dataflow.Tag

// A tag whose source names no task is an annotation, and no tree. Trace marks a traced tree, and Laps counts a tuple's trips round a cycle.
const (
	TraceSource = 1<<64 - 1<<20
	LapsSource  = 1<<48 - 1<<20
)

// IsTrace reports whether a tag marks a traced tree.
func IsTrace(tag Tag) bool { return tag.Source == TraceSource }

// IsAnnotation reports whether a tag names neither a tree nor a partition.
func IsAnnotation(tag Tag) bool { return IsTrace(tag) || tuple.SourceTask(tag.Source) == 0 }

// InTree reports whether any of the tags is no annotation.
func InTree(tags []Tag) bool {
	return slices.ContainsFunc(tags, func(tag Tag) bool { return !IsAnnotation(tag) })
}

// Trees returns the tags that are no annotations.
func Trees(tags []Tag) []Tag {
	if !slices.ContainsFunc(tags, IsAnnotation) {
		return tags
	}
	return slices.DeleteFunc(slices.Clone(tags), IsAnnotation)
}

// OnlyRequests reports whether a tuple is in some trees, all of which are requests. Those are answered or failed, and never tried again.
func OnlyRequests(tags []Tag) bool {
	return slices.ContainsFunc(tags, acker.IsRequest) &&
		!slices.ContainsFunc(tags, func(tag Tag) bool { return !acker.IsRequest(tag) && !IsAnnotation(tag) })
}
