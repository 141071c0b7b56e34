//go:build linux

// Campaign runs five nodes through seeded faults, and checks their results. scripts/chaos builds it, beside the programs that it runs.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// insideVariable tells this program that it already runs in its own namespaces.
const insideVariable = "CAMPAIGN_INSIDE"

type options struct {
	seed                   uint64
	faults, rate           int
	length                 time.Duration
	dir, only              string
	gale, numbered         string
	plantLoss, plantRepeat bool
	clocks                 bool
}

func main() {
	log.SetFlags(log.Ltime)
	log.SetOutput(os.Stdout)
	beside := filepath.Dir(os.Args[0])
	var o options
	flag.Uint64Var(&o.seed, "seed", 1, "decides the faults, their nodes and their lengths")
	flag.IntVar(&o.faults, "faults", 50, "apply at least this many")
	flag.DurationVar(&o.length, "for", 0, "go on for at least this long")
	flag.IntVar(&o.rate, "rate", 100, "numbers a second for each topology")
	flag.StringVar(&o.only, "only", "", "apply only the faults whose names match this regular expression")
	flag.StringVar(&o.dir, "dir", ".tools/chaos", "where each campaign leaves a folder with its logs and output")
	flag.StringVar(&o.gale, "gale", filepath.Join(beside, "gale"), "the gale to try")
	flag.StringVar(&o.numbered, "numbered", filepath.Join(beside, "numbered"), "the program of the topologies")
	flag.BoolVar(&o.clocks, "clocks", false, "the programs heed "+clockVariable+", so that clocks can be wrong")
	flag.BoolVar(&o.plantLoss, "plant-loss", false, "hide a number from the checker, which must then fail")
	flag.BoolVar(&o.plantRepeat, "plant-repeat", false, "show the checker a number twice, which must then fail")
	flag.Parse()
	if os.Getenv(insideVariable) != "" {
		if err := run(o); err != nil {
			log.Fatal("FAILED: ", err)
		}
	} else if err := isolate(); errors.As(err, new(*exec.ExitError)) {
		os.Exit(1)
	} else if err != nil {
		log.Fatal("cannot make namespaces, which needs root: ", err)
	}
}

// isolate runs this program again in new namespaces for processes, mounts and the network, under a shell that reaps orphans.
// However either ends, the kernel then removes all that the campaign has made.
func isolate() error {
	runtime.LockOSThread() // the signal comes when the starting thread ends
	cmd := exec.Command("sh", append([]string{"-c", `mount -t proc proc /proc && "$0" "$@"; exit $?`}, os.Args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	for _, variable := range append(os.Environ(), insideVariable+"=1") {
		if !strings.HasPrefix(variable, "GALE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	return cmd.Run()
}

func call(args ...string) error {
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}

// await returns nil once try does, and otherwise its last error.
func await(limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(150 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// repeating does something, with short pauses, until it is stopped.
func repeating(act func() error) (stop func() error) {
	stopping, done := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			if err := act(); err != nil {
				done <- err
				return
			}
			select {
			case <-stopping:
				done <- nil
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() error {
		close(stopping)
		return <-done
	}
}
