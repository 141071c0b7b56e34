// Package child runs a command so that neither it nor its descendants outlive this process, even after kill -9.
//
// Between the two stands a guard: this program again, which holds one end of a pipe, the lifeline.
// When that closes, or the command ends, the guard kills all that is left below it.
package child

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Command is a program to run. Its name is looked up in the PATH of Env.
type Command struct {
	Args []string
	Dir  string
	Env  []string
	// Scratch, when set, is a folder that is removed once the command has ended.
	Scratch        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Process is a command that has been started.
type Process struct {
	lifeline *os.File
	done     chan struct{}
	err      error
}

// Start starts the command. One that cannot be found says so on its standard error, and exits with 127.
func Start(c Command) (*Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: self, Args: append([]string{guardName, c.Scratch}, c.Args...), Dir: c.Dir, Env: c.Env,
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, ExtraFiles: []*os.File{theirs}, WaitDelay: time.Second,
		// Its own group keeps it from a terminal's Ctrl-C, and from a kill of the worker's group.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s in %s: %w", c.Args[0], c.Dir, err), ours.Close())
	}
	p := &Process{lifeline: ours, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// Done is closed once the command has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stop ends the command, with SIGTERM and a second later SIGKILL, and returns how it ended.
func (p *Process) Stop() error {
	_ = p.lifeline.Close() // it may be closed already
	<-p.done
	return p.err
}

// Run runs a command to its end, and returns all that it printed.
func Run(ctx context.Context, c Command) (output []byte, err error) {
	var printed bytes.Buffer
	c.Stdout, c.Stderr = &printed, &printed
	p, err := Start(c)
	if err != nil {
		return nil, err
	}
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	err = errors.Join(ctx.Err(), p.Stop())
	return bytes.TrimSpace(printed.Bytes()), err
}
