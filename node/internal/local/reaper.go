package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/gale/gale/exec/control"
)

// logTail is how much of a failed node's log is shown, in bytes.
const logTail = 2000

// superviseNodes runs the nodes until its standard input closes, and then cleans up. It is a process of its own
// because the kernel closes that pipe however the command ends, kill -9 included.
func (s setup) superviseNodes(dir string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var nodes sync.WaitGroup
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error ends it just as well
		stop()
	}()
	errs := make([]error, len(s.Addresses))
	for i := range s.Addresses {
		nodes.Go(func() {
			errs[i] = s.runNode(ctx, dir, i)
			stop()
		})
	}
	nodes.Wait()
	return errors.Join(errors.Join(errs...), cleanUp(dir))
}

// runNode returns nil only if ctx ended the node.
func (s setup) runNode(ctx context.Context, dir string, i int) error {
	folder := filepath.Join(dir, fmt.Sprint("node-", i+1))
	cmd := exec.CommandContext(ctx, s.Gale, "server", "--data-dir", folder, "--bind", s.Addresses[i], "--worker-ports", "49152-65535")
	// Names, unlike ids, are the same in every run, and the first node takes the submit: so positions carry on.
	name := control.LocalNode
	if i > 0 {
		cmd.Args, name = append(cmd.Args, "--join", s.Addresses[0]), fmt.Sprint(name, "-", i+1)
	}
	log, err := os.Create(folder + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Env, cmd.Stderr = append(os.Environ(), nodeVariable+"="+name), log
	if err = cmd.Run(); ctx.Err() != nil {
		return nil
	}
	said, _ := os.ReadFile(log.Name()) // it only adds detail
	return errors.Join(fmt.Errorf("node %d stopped; its log ends:\n%s", i+1, bytes.TrimSpace(said[max(0, len(said)-logTail):])), err)
}

// cleanUp ends the workers, which outlive their nodes, and removes the folder. A worker holds a lock named after
// its process id, so an id that has passed to another process is never signalled. One that starts too late to be seen
// here exits by itself, when it finds the folder gone.
func cleanUp(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), abortLimit)
	defer cancel()
	entries, _ := os.ReadDir(dir) // it may be gone already
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid <= 1 {
			continue
		}
		lock := flock.New(filepath.Join(dir, entry.Name()))
		if free, err := lock.TryLock(); err == nil && !free {
			_ = syscall.Kill(-pid, syscall.SIGKILL)             // fails only if it has just exited
			_, _ = lock.TryLockContext(ctx, 5*time.Millisecond) // fails only for a child that has left the group
		}
		_ = lock.Close()
	}
	err := os.RemoveAll(dir)
	if err != nil { // a worker that was starting has added a file
		err = os.RemoveAll(dir)
	}
	return err
}
