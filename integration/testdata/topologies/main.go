// Topologies holds the topologies of the integration tests. Its argument chooses one.
// They write what they see to the folder named by the config key "out", with a file for each task.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/exec/topology"
)

func main() {
	t := topology.New(os.Args[1])
	switch os.Args[1] {
	case "words":
		addWords(t)
	case "watched":
		addWatched(t)
	case "markup":
		addMarkup(t)
	case "breeding":
		addBreeding(t)
	case "merged":
		addMerged(t)
	case "numbers":
		addNumbers(t, func() *sink { return new(sink) })
	case "renamed":
		addNumbersFrom(t, "renamed", func() *sink { return new(sink) })
	case "hung":
		addNumbers(t, func() *hung { return new(hung) })
	case "flooded":
		addFlood(t)
	case "torrent":
		addTorrent(t)
	case "spinning":
		addSpin(t)
	case "unopenable":
		addNumbers(t, func() *unopenable { return new(unopenable) })
	case "crashing":
		addNumbers(t, func() *crashing { return new(crashing) })
	case "paced":
		addPaced(t)
	case "dying":
		addNumbers(t, func() *dying { return new(dying) })
	case "panicking":
		addNumbers(t, func() *panicking { return new(panicking) })
	case "picky":
		addNumbers(t, func() *picky { return new(picky) })
	case "exiting":
		addNumbers(t, func() *exiting { return new(exiting) })
	case "failing":
		addNumbers(t, func() *failing { return new(failing) })
	case "exact":
		addExact(t, func(t *tally, n int64) { t.Count, t.Sum = t.Count+1, t.Sum+n })
	case "committed":
		addCommitted(t)
	case "exact-wider":
		addExact(t, func(t *widerTally, n int64) { t.Count, t.Sum, t.Note = t.Count+1, t.Sum+n, "new" })
	case "exact-other":
		addExact(t, func(t *struct{ Sum int64 }, n int64) { t.Sum += n })
	case "storing":
		addNumbers(t, func() *storing { return new(storing) })
	case "listing":
		topology.AddSpout(t, "listing", 1, func() *listing { return new(listing) })
	case "hooked":
		addNumbers(t, func() *sink { return new(sink) })
		t.AddWorkerHook(func() topology.WorkerHook { return new(farewell) })
	}
	topology.Main(t)
}

// output is a task's own file. A write is done before its tuple is acked, so it survives kill -9.
type output struct{ file *os.File }

func (o *output) Open(task *topology.Task) (err error) {
	path := filepath.Join(task.Config().String("out"), fmt.Sprint(task.ID()))
	o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (o *output) Close() error { return o.file.Close() }

type unopenable struct{ sink }

func (*unopenable) Open(*topology.Task) error { return errors.New("the \x1b[31mdatabase said no") }

type crashing struct{ sink }

func (*crashing) Open(*topology.Task) error {
	fmt.Fprintln(os.Stderr, "famous last words")
	os.Exit(3)
	return nil
}

// dying takes its worker down at each tuple.
type dying struct{ sink }

func (*dying) Process(number, *topology.Out[topology.None]) error {
	fmt.Fprintln(os.Stderr, "it cannot go on")
	os.Exit(3)
	return nil
}

// panicking panics the first time that any task sees the number 10.
type panicking struct{ sink }

func (p *panicking) Process(in number, out *topology.Out[topology.None]) error {
	if in.N == 10 && os.Mkdir(filepath.Join(filepath.Dir(p.file.Name()), "panicked"), 0o700) == nil {
		panic("ten")
	}
	return p.sink.Process(in, out)
}

// hung takes a tuple and never returns, like a client of a server that accepts and does not answer.
type hung struct{ sink }

func (h *hung) Process(in number, _ *topology.Out[topology.None]) error {
	fmt.Fprintln(h.file, in.N)
	select {}
}
