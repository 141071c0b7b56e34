package feed

import (
	"cmp"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/topology"
)

// GroupToWrite returns the consumer group that a task writes its positions to, or "". A trial run writes to none unless told to.
func GroupToWrite(task *topology.Task, name string, commit *bool) string {
	if commit == nil && task.Local() || commit != nil && !*commit {
		return ""
	}
	return cmp.Or(name, "gale-"+task.Topology().Name+"-"+task.Component())
}

// Owns deals out the numbered parts of something that is named, so that each has one task.
func Owns(task *topology.Task, name string, part int) bool {
	return (int(xxh3.HashString(name)>>40)+part)%task.Count() == task.Index()
}
