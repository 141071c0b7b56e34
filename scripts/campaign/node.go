//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/node/api"
)

// node is one machine: a network namespace, a disk, and the daemon that may run there.
type node struct {
	host int
	// dir is the data folder, and a file system of its own.
	dir    string
	enter  []string
	client *api.Client
	// id is known once the node has been seen in the cluster.
	id string

	daemon *exec.Cmd
	exited chan struct{}
	// logStart is where the running daemon's output begins.
	logStart int
	// damaged lists the files that were spoilt since the folder was last emptied, and starved says that the disk has just been full.
	damaged []string
	starved bool
}

func (n *node) String() string  { return fmt.Sprint("node", n.host) }
func (n *node) address() string { return hostAddress(n.host) + ":7700" }
func (n *node) logFile() string { return n.dir + ".log" }

func (n *node) start(gale, token string, join []string) error {
	output, err := os.OpenFile(n.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	info, err := output.Stat()
	if err != nil {
		return err
	}
	args := slices.Concat(n.enter, []string{gale, "server", "--data-dir", n.dir, "--bind", n.address(), "--join", strings.Join(join, ",")})
	daemon, exited := exec.Command(args[0], args[1:]...), make(chan struct{})
	daemon.Env, daemon.Stdout, daemon.Stderr = append(os.Environ(), "GALE_TOKEN="+token, clockVariable+"="+n.clockFile()), output, output
	if err := daemon.Start(); err != nil {
		return err
	}
	n.daemon, n.exited, n.logStart = daemon, exited, int(info.Size())
	go func() {
		_ = daemon.Wait() // its log says why
		close(exited)
	}()
	return nil
}

// lastWords returns the log of a daemon that has ended by itself.
func (n *node) lastWords() (words string, ended bool) {
	select {
	case <-n.exited:
		text, _ := os.ReadFile(n.logFile()) // no words are a finding too
		return strings.TrimSpace(string(text[min(n.logStart, len(text)):])), true
	default:
		return "", false
	}
}

// workers lists the processes that run in this node's folder, whatever the node believes.
func (n *node) workers() (pids []int) {
	all, _ := procfs.AllProcs() // the campaign mounted /proc itself
	for _, process := range all {
		if cwd, _ := process.Cwd(); strings.HasPrefix(cwd, n.dir+"/work/") {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

func signal(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // it may have just exited
	}
}

func (n *node) killDaemon() {
	_ = n.daemon.Process.Kill() // it may have ended by itself
	<-n.exited
}

// crash is the loss of the machine's power, but for what the kernel has yet to write.
func (n *node) crash() {
	n.killDaemon()
	for pids := n.workers(); len(pids) > 0; pids = n.workers() {
		signal(pids, syscall.SIGKILL)
	}
}

// wipe crashes the node and gives it a new disk.
func (n *node) wipe() error {
	n.crash()
	n.id, n.damaged = "", nil
	return errors.Join(n.keepLogs(), n.unmount(), n.newDisk())
}

// keepLogs copies the workers' logs off the disk, which goes with the campaign.
func (n *node) keepLogs() error {
	if _, err := os.Stat(filepath.Join(n.dir, "logs")); err != nil {
		return nil
	}
	return call("cp", "-rT", "--backup=numbered", filepath.Join(n.dir, "logs"), n.dir+".workers")
}

func (n *node) readID() error {
	var identity struct{ Node string }
	text, err := os.ReadFile(filepath.Join(n.dir, "node.json"))
	if err == nil {
		err = json.Unmarshal(text, &identity)
	}
	n.id = identity.Node
	return err
}

// memory returns the bytes that the daemon holds, apart from mapped files.
func (n *node) memory() (int64, error) {
	process, err := procfs.NewProc(n.daemon.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return int64(status.RssAnon), err
}
