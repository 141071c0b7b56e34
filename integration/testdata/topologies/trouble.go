package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gale/gale/exec/topology"
)

// picky rejects the multiples of the config key "reject".
type picky struct {
	sink
	divisor int
}

func (p *picky) Open(task *topology.Task) (err error) {
	p.divisor, err = task.Config().Int("reject", 2)
	return errors.Join(err, p.sink.Open(task))
}

func (p *picky) Process(in number, out *topology.Out[topology.None]) error {
	if in.N%uint64(p.divisor) == 0 {
		return topology.Reject(fmt.Errorf("a multiple of %d", p.divisor))
	}
	return p.sink.Process(in, out)
}

// exiting ends its process at the number 10, every time.
type exiting struct{ sink }

func (e *exiting) Process(in number, out *topology.Out[topology.None]) error {
	if in.N == 10 {
		os.Exit(3)
	}
	return e.sink.Process(in, out)
}

// failing passes nothing, and has a note.
type failing struct{ sink }

func (f *failing) Open(task *topology.Task) error {
	task.SetNote("not my day")
	return f.sink.Open(task)
}

func (*failing) Process(number, *topology.Out[topology.None]) error { return errors.New("no") }

// farewell leaves a file when its worker shuts down.
type farewell struct{ path string }

func (f *farewell) Start(w *topology.Worker) error {
	f.path = filepath.Join(w.Config().String("out"), fmt.Sprint("farewell-", w.ID()))
	return nil
}

func (f *farewell) Shutdown() error { return os.WriteFile(f.path, nil, 0o600) }
