//go:build linux

package main

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A node's disk is ext4 in an image file. What the system has only cached of it is not in the image.
const diskSize = "1G"

func (n *node) image() string { return n.dir + ".image" }

func (n *node) newDisk() error {
	if err := errors.Join(os.MkdirAll(n.dir, 0o700), os.RemoveAll(n.image()), call("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_itable_init=0", n.image(), diskSize)); err != nil {
		return err
	}
	if err := n.mount(); err != nil {
		return err
	}
	return errors.Join(os.Remove(filepath.Join(n.dir, "lost+found")), os.Chmod(n.dir, 0o700), call("sync", "--file-system", n.dir))
}

// mount puts off the journal's own commits, so that little but what is synced reaches the image.
func (n *node) mount() error   { return call("mount", "-o", "loop,commit=600", n.image(), n.dir) }
func (n *node) unmount() error { return syscall.Unmount(n.dir, syscall.MNT_DETACH) }

// losePower has a node that has crashed go on from its image as that is now.
func (n *node) losePower() error {
	kept := n.image() + ".kept"
	if err := call("cp", "--sparse=always", n.image(), kept); err != nil {
		return err
	} else if err := errors.Join(n.unmount(), os.Rename(kept, n.image())); err != nil {
		return err
	}
	return n.mount()
}

func cutPower(c *cluster, n *node, _ *rand.Rand) (func() error, error) { return c.cutPower(n) }

func cutAllPower(c *cluster, _ *node, _ *rand.Rand) (func() error, error) {
	return c.cutPower(c.members...)
}

// cutPower stops all the nodes' processes first, so that none outlives another.
func (c *cluster) cutPower(nodes ...*node) (heal func() error, err error) {
	for _, n := range nodes {
		signal(append(n.workers(), n.daemon.Process.Pid), syscall.SIGSTOP)
	}
	for _, n := range nodes {
		n.crash()
		err = errors.Join(err, n.losePower(), n.keepLogs())
	}
	return func() error { return c.start(nodes...) }, err
}

// fillDisk takes every block that is left, with no warning.
func fillDisk(_ *cluster, n *node, _ *rand.Rand) (func() error, error) {
	n.starved = true
	filler, err := os.Create(filepath.Join(n.dir, "filler"))
	if err != nil {
		return nil, err
	}
	for size, step := int64(0), int64(64<<20); step >= 1024; {
		if syscall.Fallocate(int(filler.Fd()), 0, size, step) == nil {
			size += step
		} else {
			step /= 2
		}
	}
	return func() error { return errors.Join(filler.Close(), os.RemoveAll(filler.Name())) }, nil
}

// stallDisk has every write wait until it is healed.
func stallDisk(_ *cluster, n *node, _ *rand.Rand) (func() error, error) {
	return func() error { return call("fsfreeze", "--unfreeze", n.dir) }, call("fsfreeze", "--freeze", n.dir)
}

// slowDisk stalls it for most of each half second.
func slowDisk(c *cluster, n *node, dice *rand.Rand) (func() error, error) {
	return repeating(func() error {
		heal, err := stallDisk(c, n, dice)
		if err != nil {
			return err
		}
		time.Sleep(time.Duration(100+dice.IntN(400)) * time.Millisecond)
		return heal()
	}), nil
}

// failDisk has ext4 answer every call with an I/O error, while the node's processes run on. It is healed by starting the machine again.
func failDisk(c *cluster, n *node, _ *rand.Rand) (func() error, error) {
	const shutDown, withoutFlush = 0x8004587d, 2
	root, err := os.Open(n.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	heal := func() error {
		n.crash()
		return errors.Join(n.losePower(), c.start(n))
	}
	if err := n.keepLogs(); err != nil {
		return nil, err
	}
	return heal, unix.IoctlSetPointerInt(int(root.Fd()), shutDown, withoutFlush)
}
