package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	guardName  = "gale-guard"
	lifelineFD = 3
	grace      = time.Second
	notFound   = 127
)

// Any program that links this package can be its own guard, with nothing to call from main.
func init() {
	if len(os.Args) > 2 && os.Args[0] == guardName {
		status := guard(os.Args[2:])
		_ = os.RemoveAll(os.Args[1]) // nobody is left to tell
		syscall.Exit(status)
	}
}

func guard(args []string) (status int) {
	syscall.CloseOnExec(lifelineFD)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // standard error dies with the worker
	cmd := exec.Command(args[0], args[1:]...)
	if args[0] == "python" && cmd.Err != nil {
		cmd = exec.Command("python3", args[1:]...)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdin, os.Stdout, os.Stderr, adopt()
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) {
		fmt.Fprintf(os.Stderr, "%s is not installed on this node, or is not in its PATH\n", args[0])
		return notFound
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "cannot run %s: %v\n", args[0], err)
		return notFound
	}
	group := -cmd.Process.Pid
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")) // any end of it is the order
		stop <- syscall.SIGTERM
	}()
	var ordered atomic.Bool
	go func() {
		<-stop
		ordered.Store(true)
		_ = syscall.Kill(group, syscall.SIGTERM) // here and below, it may be gone already
		time.Sleep(grace)
		_ = syscall.Kill(group, syscall.SIGKILL)
		_ = cmd.Process.Kill()
	}()
	ended := reapUntil(cmd.Process.Pid)
	_ = syscall.Kill(group, syscall.SIGKILL)
	killAdopted()
	if ended.Signaled() {
		if !ordered.Load() {
			fmt.Fprintf(os.Stderr, "%s was ended by a signal: %s\n", args[0], ended.Signal())
		}
		return 128 + int(ended.Signal())
	}
	return ended.ExitStatus()
}

// reapUntil also reaps adopted orphans, which would otherwise pile up as zombies.
func reapUntil(pid int) (status syscall.WaitStatus) {
	for {
		if reaped, err := syscall.Wait4(-1, &status, 0, nil); reaped == pid || errors.Is(err, syscall.ECHILD) {
			return status
		}
	}
}
