package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gale/gale/exec/topology"
)

const markup = `<img src=x onerror=alert(1)><b id=injected>`

type marked struct {
	Text string
	// Large is more than a float can hold.
	Large int64
}

// addMarkup puts markup in tuples, an error and a log, and has a thousand tasks that get nothing.
func addMarkup(t *topology.Topology) {
	source := topology.AddSpout(t, "numbers", 1, func() *numbers { return &numbers{open: map[uint64]bool{}} })
	made := topology.AddFunc(t, "mark", 1, func(_ number, out *topology.Out[marked]) error {
		time.Sleep(100 * time.Millisecond)
		out.Emit(marked{markup, 1<<53 + 1})
		return nil
	}, source.Shuffle())
	passed := topology.AddBolt(t, "judge", 1, func() *judge { return new(judge) }, made.Shuffle())
	topology.AddFunc(t, "many", 1000, func(marked, *topology.Out[topology.None]) error { return nil }, passed.Shuffle())
}

// judge rejects the first tuple that it ever sees.
type judge struct{ task *topology.Task }

func (j *judge) Open(task *topology.Task) error {
	j.task = task
	return nil
}

func (j *judge) Process(marked, *topology.Out[marked]) error {
	if os.Mkdir(filepath.Join(j.task.Config().String("out"), "judged"), 0o700) != nil {
		return nil
	}
	j.task.Log().Warn(markup)
	return topology.Reject(errors.New(markup))
}
