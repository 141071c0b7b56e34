package jvm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

const (
	hostResource = "jvm.host"
	// stopLimit is how long a task has to close, and then the JVM to run its hooks.
	stopLimit = 3 * time.Second
)

// host is a worker's hook. It has a JVM from the first task's Open on, and a new one after that has ended.
type host struct {
	*Classes
	worker *topology.Worker

	mu      sync.Mutex
	process *process
}

func (h *host) Start(worker *topology.Worker) error {
	h.worker = worker
	worker.SetResource(hostResource, h)
	return nil
}

func (h *host) Shutdown() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.process; p != nil {
		p.control.write([]byte{stopMessage})
		select {
		case <-p.ended:
		case <-time.After(stopLimit):
		}
		_ = p.child.Stop() // how it ends says nothing now
	}
	return nil
}

// process is one JVM.
type process struct {
	worker  *topology.Worker
	scratch string
	child   *child.Process
	control *link
	printed *child.Printed
	// ended is closed once failure says why.
	ended   chan struct{}
	failure error

	mu sync.Mutex
	// sessions is by instance, and last is the latest of those.
	sessions map[uint64]*session
	last     uint64
	// wantThreads has those who wait for a threadsMessage.
	wantThreads []chan string
}

func (h *host) running(task *topology.Task) (_ *process, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == nil || h.process.hasEnded() {
		h.process, err = h.start(task)
	}
	return h.process, err
}

func (h *host) start(task *topology.Task) (_ *process, err error) {
	p := &process{worker: h.worker, ended: make(chan struct{}), sessions: map[uint64]*session{}, printed: &child.Printed{Log: h.worker.Log(), Parse: parseLogLine}}
	if p.scratch, err = os.MkdirTemp("", "gale-jvm-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(p.scratch))
		}
	}()
	launch, err := h.launchIn(p.scratch, task)
	if err != nil {
		return nil, err
	}
	program := java.Program{Scratch: p.scratch, Jars: h.jars(), Options: optionsOf(launch.Config, task.Topology().Name, task.Worker()),
		LogLevel: "info", Class: "gale.host.Host", Args: []string{p.scratch}}
	command, err := program.Command()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(launch)
	if err != nil {
		return nil, err
	}
	if p.control, err = openLink(filepath.Join(p.scratch, "0"), func() {}); err != nil {
		return nil, err
	}
	p.control.write(tuple.AppendText(nil, string(encoded)))
	logged, stderr := io.Pipe()
	if p.child, err = child.Start(child.Command{Args: command, Env: environmentOf(launch.Config), Scratch: p.scratch, Stdout: os.Stdout, Stderr: stderr}); err != nil {
		p.control.close()
		return nil, err
	}
	p.followLogLevels(task)
	go p.serve()
	go p.watch(logged, stderr)
	return p, nil
}

// watch logs what the JVM prints, and tells its tasks when it has ended.
func (p *process) watch(logged io.Reader, stderr io.Closer) {
	go func() {
		<-p.child.Done()
		_ = stderr.Close() // it is a pipe in memory
	}()
	p.printed.CopyFrom(logged)
	p.failure = fmt.Errorf("the JVM ended with %w", cmp.Or(p.child.Stop(), errors.New("exit status 0")))
	if tail := p.printed.Tail(); tail != "" {
		p.failure = fmt.Errorf("%w, after printing:\n%s", p.failure, tail)
	}
	close(p.ended)
	p.control.close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		s.task.Wake()
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// serve takes what comes on the control link.
func (p *process) serve() {
	for {
		select {
		case f := <-p.control.frames:
			for len(f) > 0 {
				p.take(&f)
			}
		case <-p.ended:
			return
		}
	}
}

func (p *process) take(f *frame) {
	kind := f.kind()
	switch kind {
	case answerMessage:
		ticket, failed := f.text(), f.kind() != 0
		p.worker.Answer(ticket, f.text(), failed)
		return
	case threadsMessage:
		p.tookThreads(f.text())
		return
	}
	call, instance, body := f.number(), f.number(), frame(f.bytes())
	p.mu.Lock()
	s := p.sessions[instance]
	p.mu.Unlock()
	go func() {
		answer, err := s.store(kind, body)
		if err != nil {
			answer = tuple.AppendText(nil, err.Error())
		}
		p.control.write(tuple.AppendText(appendNumbers(nil, replyMessage, call), string(answer)))
	}()
}

// add gives a session its number.
func (p *process) add(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last++
	s.instance, p.sessions[p.last] = p.last, s
}

func (p *process) remove(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s.instance)
}

// tellLocal follows each task's arrival and departure, so that the JVM knows which objects must be serialized.
func (p *process) tellLocal(task *topology.Task) {
	p.mu.Lock() // so that an older list never follows a newer
	defer p.mu.Unlock()
	tasks := task.WorkerTasks()
	numbers := []uint64{uint64(len(tasks))}
	for _, id := range tasks {
		numbers = append(numbers, uint64(id))
	}
	p.control.write(appendNumbers(nil, localMessage, numbers...))
}
