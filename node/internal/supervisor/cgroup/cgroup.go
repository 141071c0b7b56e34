// Package cgroup has Linux hold workers to their memory and their share of the CPU, with either version of cgroups.
// A node's groups are in one folder of each hierarchy, within the cgroup that its daemon was given.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// prefix begins the name of each node's folder.
const prefix = "gale-node-"

// hierarchy is a cgroup in which groups can be made, with the controllers that they get.
type hierarchy struct {
	dir             string
	v2, memory, cpu bool
}

// Node holds the groups of one node's workers. With no hierarchy that it may use, it does nothing.
type Node struct {
	folders []hierarchy
	// locks keep other daemons from taking the folders for leftovers.
	locks []*os.File
}

// Open makes a node's folders, or finds them again. It removes the empty groups of daemons that have gone.
func Open(node string) Node { return open(node, own()) }

func open(node string, hierarchies []hierarchy) (n Node) {
	for _, h := range hierarchies {
		sweep(h.dir)
		h.dir = filepath.Join(h.dir, prefix+node)
		lock, err := claim(h.dir)
		if err != nil {
			continue
		}
		if n.locks = append(n.locks, lock); !h.v2 || enable(h) == nil {
			n.folders = append(n.folders, h)
		}
	}
	return n
}

// claim makes a folder and locks it. Another daemon's sweep may remove it in between.
func claim(dir string) (lock *os.File, err error) {
	for range 3 {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if lock, err = locked(dir, syscall.LOCK_SH); err != nil {
			continue
		}
		if _, err = os.Stat(dir); err == nil {
			return lock, nil
		}
		lock.Close()
	}
	return nil, err
}

func locked(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func sweep(dir string) {
	entries, _ := os.ReadDir(dir) // what cannot be read cannot be removed
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if lock, err := locked(filepath.Join(dir, entry.Name()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			removeEmpty(lock.Name())
			lock.Close()
		}
	}
}

// removeEmpty relies on the kernel, which refuses to remove a group that has a process.
func removeEmpty(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			_ = syscall.Rmdir(filepath.Join(folder, entry.Name()))
		}
	}
	_ = syscall.Rmdir(folder)
}

// Close removes all that no running worker needs.
func (n *Node) Close() {
	for _, lock := range n.locks {
		removeEmpty(lock.Name())
		lock.Close()
	}
}

// enable lets the groups within a cgroup of version 2 use its controllers.
func enable(h hierarchy) error {
	var controllers []string
	if h.memory {
		controllers = append(controllers, "+memory")
	}
	if h.cpu {
		controllers = append(controllers, "+cpu")
	}
	return write(h.dir, "cgroup.subtree_control", strings.Join(controllers, " "))
}

// Limits is what a group may use.
type Limits struct {
	// Memory is in bytes, or 0 for no limit.
	Memory int64
	// Weight is its claim on a crowded CPU, against its node's other groups. The usual is 100.
	Weight int
}

// Held says which of the Limits the kernel has taken on.
type Held struct{ Memory, CPU bool }

// Confine moves a process to a new group, in which its children will be too.
func (n *Node) Confine(group string, pid int, limits Limits) (held Held, err error) {
	for _, h := range n.folders {
		if failed := h.confine(filepath.Join(h.dir, group), pid, limits); failed != nil {
			err = errors.Join(err, failed)
		} else {
			held = Held{held.Memory || h.memory, held.CPU || h.cpu}
		}
	}
	return held, err
}

func (h hierarchy) confine(dir string, pid int, limits Limits) error {
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, s := range h.settings(limits) {
		if err := write(dir, s.file, s.value); err != nil && !s.optional {
			return err
		}
	}
	return write(dir, "cgroup.procs", pid)
}

// setting is one file of a group. A kernel may lack an optional one.
type setting struct {
	file     string
	value    int64
	optional bool
}

// settings keep a group out of swap, where it could grow past its limit.
func (h hierarchy) settings(l Limits) (all []setting) {
	switch {
	case !h.memory || l.Memory == 0:
	case h.v2:
		all = []setting{{"memory.max", l.Memory, false}, {"memory.swap.max", 0, true}, {"memory.oom.group", 1, true}}
	default:
		all = []setting{{"memory.limit_in_bytes", l.Memory, false}, {"memory.memsw.limit_in_bytes", l.Memory, true}, {"memory.swappiness", 0, true}}
	}
	switch weight := int64(min(max(l.Weight, 1), 10_000)); {
	case !h.cpu:
	case h.v2:
		all = append(all, setting{"cpu.weight", weight, false})
	default:
		all = append(all, setting{"cpu.shares", weight * 1024 / 100, false})
	}
	return all
}

// OutOfMemory reports whether the kernel has killed a process of a group for want of memory,
// and whether the group has ever been at its own limit. If not, it was the machine that ran out.
func (n *Node) OutOfMemory(group string) (killed, atLimit bool) {
	for _, h := range n.folders {
		dir := filepath.Join(h.dir, group)
		if h.memory && h.v2 {
			return count(dir, "memory.events", "oom_kill") > 0, count(dir, "memory.events", "oom") > 0
		} else if h.memory && count(dir, "memory.oom_control", "oom_kill") > 0 {
			const slack = 4 << 20 // the charge that failed may have been of several pages
			return true, count(dir, "memory.max_usage_in_bytes", "") > count(dir, "memory.limit_in_bytes", "")-slack
		}
	}
	return false, false
}

// Remove reports whether a group is gone. It stays for as long as it has a process.
func (n *Node) Remove(group string) (gone bool) {
	gone = true
	for _, h := range n.folders {
		if err := syscall.Rmdir(filepath.Join(h.dir, group)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			gone = false
		}
	}
	return gone
}

// write never makes a file, so a folder that is no cgroup is not taken for one.
func write(dir, name string, value any) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(file, value)
	return errors.Join(err, file.Close())
}

func words(dir, name string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, name)) // one that is missing has none
	return strings.Fields(string(text))
}

// count returns the number after a key in a file or, for the key "", the file's first. It is 0 if there is none.
func count(dir, name, key string) int64 {
	before := ""
	for _, word := range words(dir, name) {
		if before == key {
			n, _ := strconv.ParseInt(word, 10, 64)
			return n
		}
		before = word
	}
	return 0
}
