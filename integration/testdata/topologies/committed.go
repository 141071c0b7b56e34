package main

import (
	"fmt"

	"github.com/gale/gale/exec/topology"
)

// addCommitted counts endless events by key, and writes each one's number once it has committed.
func addCommitted(t *topology.Topology) {
	source := topology.AddSpout(t, "events", 1, func() *events { return new(events) })
	counts := topology.NewValue[int64]("count")
	counted := topology.AddFunc(t, "count", 3, func(in event, out *topology.Out[event]) error {
		*counts.Edit(out)++
		out.Emit(in)
		return nil
	}, source.Fields("key")).Keeps(counts)
	topology.AddBolt(t, "sink", 3, func() *committer { return new(committer) }, counted.Shuffle())
}

type committer struct {
	output
	gathered []byte
}

func (c *committer) Process(in event, _ *topology.Out[topology.None]) error {
	c.gathered = fmt.Appendln(c.gathered, in.N)
	return nil
}

func (c *committer) Prepare() (prepared []byte, _ error) {
	prepared, c.gathered = c.gathered, nil
	return prepared, nil
}

func (c *committer) Commit(_ topology.Transaction, prepared []byte) error {
	_, err := c.file.Write(prepared)
	return err
}
