package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/exec/control"
)

// workerScript is the program that the cluster is given. The real one is on this machine already, so nothing is copied.
const workerScript = "#!/bin/sh\nunset GALE_LAUNCH\n" +
	`exec "$` + galeVariable + `" run --` + PartFlag + ` worker "$` + folderVariable + "\"\n"

// becomeWorker replaces this process, which a node has started, with the topology's program. That then runs
// in the user's folder, prints to the user, and reaches its node through the run's relay.
func (s setup) becomeWorker(dir string) error {
	launch, err := control.ReadLaunch(os.Stdin)
	if err != nil {
		return err
	}
	if err := os.Chdir(dir); err != nil { // which keeps socket addresses short
		return err
	}
	// Opened without close-on-exec: the lock lasts as long as the worker.
	lock, err := unix.Open(strconv.Itoa(os.Getpid()), unix.O_CREAT|unix.O_RDWR, 0o600)
	if err == nil {
		err = unix.Flock(lock, unix.LOCK_EX)
	}
	if err != nil {
		return fmt.Errorf("register with the run: %w", err)
	}
	if err := os.Symlink(launch.Socket, nodeSocket(dir, launch.Workers[0])); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	launch.Source, launch.Socket, launch.Node = s.Source, filepath.Join(dir, socketName), os.Getenv(nodeVariable)
	launch.Kept = s.Kept
	cmd, err := control.Command(context.Background(), s.Executable, s.Args, launch)
	if err != nil {
		return err
	}
	if err := errors.Join(readFrom(cmd.Stdin), writeTo(stdoutName, unix.Stdout), writeTo(stderrName, unix.Stderr), os.Chdir(s.WorkDir)); err != nil {
		return err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}

// readFrom makes content this process's standard input, by way of a file with no name.
func readFrom(content io.Reader) error {
	file, err := os.CreateTemp(".", "launch-")
	if err != nil {
		return err
	}
	defer file.Close()
	_, copyErr := io.Copy(file, content)
	_, seekErr := file.Seek(0, io.SeekStart)
	return errors.Join(copyErr, seekErr, os.Remove(file.Name()), unix.Dup2(int(file.Fd()), unix.Stdin))
}

func writeTo(socket string, fd int) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return err
	}
	defer file.Close()
	return errors.Join(unix.Dup2(int(file.Fd()), fd), unix.SetNonblock(fd, false))
}
