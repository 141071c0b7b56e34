package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/node/api"
)

// ownCgroups returns the tests' cgroups of version 1, by controller. The daemons that they start are in the same.
func ownCgroups() map[string]string {
	dirs := map[string]string{}
	text, _ := os.ReadFile("/proc/self/cgroup") // then there are none
	for line := range strings.FieldsSeq(string(text)) {
		if parts := strings.SplitN(line, ":", 3); len(parts) == 3 {
			for controller := range strings.SplitSeq(parts[1], ",") {
				dirs[controller] = filepath.Join("/sys/fs/cgroup", parts[1], parts[2])
			}
		}
	}
	return dirs
}

// removeCgroups removes the empty groups that killed daemons have left. A daemon that runs holds a lock on its folder.
func removeCgroups() {
	for _, dir := range ownCgroups() {
		folders, _ := filepath.Glob(filepath.Join(dir, "gale-node-*"))
		for _, folder := range folders {
			lock, err := os.Open(folder)
			if err != nil {
				continue
			}
			if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
				groups, _ := filepath.Glob(filepath.Join(folder, "*"))
				for _, group := range append(groups, folder) {
					_ = syscall.Rmdir(group) // the kernel refuses one that is in use
				}
			}
			lock.Close()
		}
	}
}

const greedyTopology = `name: greedy
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"], follow: true}}]
bolts: [{id: greedy, command: [python3, greedy.py], config: {topology.component.resources.onheap.memory.mb: 128}}]
streams: [{from: lines, to: greedy}]
`

// greedyScript holds 100 MiB, and grows when it finds a file. It stops at 1 GiB, so that a broken limit harms no machine.
const greedyScript = `import os, time, storm
class Greedy(storm.BasicBolt):
    def initialize(self, conf, context):
        self.held = [b"x" * (100 << 20)]
    def process(self, tup):
        if os.path.exists(tup.values[0]):
            os.remove(tup.values[0])
            while len(self.held) < 230:
                self.held.append(b"x" * (4 << 20))
                time.sleep(0.01)
Greedy().run()
`

func TestAWorkerAndItsChildrenAreHeldToTheirMemory(t *testing.T) {
	t.Parallel()
	procFile := func(t *testing.T, pid int, name string) string {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		check(t, err)
		return string(text)
	}
	// try returns the worker that has replaced the one that was killed.
	try := func(t *testing.T, n *node, limit string, args ...string) (pid int) {
		n.start(nil, "--memory", "512MiB")
		n.awaitReady()
		f := scriptFolder(t, greedyTopology)
		writeFile(t, f.path("greedy.py"), greedyScript)
		writeFile(t, f.path("in.txt"), "")
		runGale(t, append(f.env, "GALE_DATA_DIR="+n.dir), append([]string{"submit", f.file}, args...)...).ok()
		client := n.client(n.gale("token").ok())
		eventually(t, func() error {
			figures, err := client.Figures(t.Context(), "greedy", api.View{})
			if err == nil && figures.Workers[0].Memory < 100<<20 {
				return fmt.Errorf("the figures leave the child out: %+v", figures.Workers)
			}
			return err
		})

		// The next daemon holds the worker that it adopts to the same limit.
		first := n.status("greedy").Workers[0].PID
		check(t, n.signal(syscall.SIGTERM))
		n.start(nil, "--memory", "512MiB")
		n.awaitReady()
		if pid := n.status("greedy").Workers[0].PID; pid != first {
			t.Fatalf("the worker was %d, and is %d", first, pid)
		}
		appendTo(t, f.path("in.txt"), writeFile(t, f.path("grow"), "")+"\n")
		pid = n.awaitStatus("greedy", func(s api.Status) error {
			// The killed worker may have acked that line with a new child, so the next one needs input of its own.
			appendTo(t, f.path("in.txt"), "more\n")
			if w := s.Workers[0]; w.Restarts == 0 || componentOf(s, "lines").Acked == 0 {
				return fmt.Errorf("the worker is %+v", w)
			}
			return nil
		}).Workers[0].PID
		n.gale("status", "greedy").ok("ran out of memory", "limit of "+limit, "topology.worker.memory.mb")
		for _, child := range n.workerPIDs() {
			expectText(t, procFile(t, child, "oom_score_adj"), "1000")
		}
		return pid
	}

	t.Run("by cgroups", func(t *testing.T) {
		t.Parallel()
		dirs := ownCgroups()
		if dirs["memory"] == "" || syscall.Access(dirs["memory"], 2) != nil || syscall.Access(dirs["cpu"], 2) != nil {
			t.Skip("needs the right to make cgroups of version 1")
		}
		n := newNode(t)
		pid, folder := try(t, n, "384 MiB"), "gale-node-"+n.nodes()[0].ID
		if joined := procFile(t, pid, "cgroup"); strings.Count(joined, folder) != 2 {
			t.Errorf("the worker is in:\n%s", joined)
		}
		n.gale("kill", "greedy").ok()
		eventually(t, func() error {
			if left, _ := filepath.Glob(filepath.Join(dirs["memory"], folder, "*", "tasks")); len(left) > 0 {
				return fmt.Errorf("%s is left", left)
			}
			return nil
		})
	})
	t.Run("by measuring", func(t *testing.T) {
		t.Parallel()
		n := newNode(t)
		if dirs := ownCgroups(); syscall.Access(dirs["memory"], 2) == nil {
			// The daemon gets a mount namespace in which there are no cgroups.
			if exec.Command("unshare", "--mount", "true").Run() != nil {
				lacks(t, "mount namespaces")
			}
			n.binary = writeFile(t, filepath.Join(t.TempDir(), "gale"),
				fmt.Sprintf("#!/bin/sh\nexec unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec \"$0\" \"$@\"' %q \"$@\"\n", galeBinary(t)))
			check(t, os.Chmod(n.binary, 0o700))
		}
		pid := try(t, n, "300 MiB", "-c", "topology.worker.memory.mb=300")
		daemon, err := syscall.Getpriority(syscall.PRIO_PROCESS, n.server.Process.Pid)
		check(t, err)
		// Linux gives a higher number to the one that comes first.
		if pids := n.workerPIDs(); strings.Contains(procFile(t, pid, "cgroup"), "gale-node-") || slices.ContainsFunc(pids, func(pid int) bool {
			priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, pid)
			return priority >= daemon && daemon > 1
		}) {
			t.Errorf("one of %v has a cgroup, or the daemon's priority", pids)
		}
	})
}
