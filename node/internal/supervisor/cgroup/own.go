package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// daemonLeaf holds the daemon in version 2, where a cgroup that shares out controllers can have no process of its own.
// gale.service names it too.
const daemonLeaf = "gale-daemon"

// own returns this process's cgroups that have memory or CPU to share out. Without Linux's /proc there are none.
func own() []hierarchy {
	self, err := procfs.Self()
	if err != nil {
		return nil
	}
	memberships, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	_, service := os.LookupEnv("INVOCATION_ID")
	return usable(memberships, mounts, self.PID, service)
}

func usable(memberships []procfs.Cgroup, mounts []*procfs.MountInfo, pid int, service bool) (found []hierarchy) {
	for _, m := range memberships {
		h := hierarchy{dir: folderOf(m, mounts), v2: m.HierarchyID == 0, memory: slices.Contains(m.Controllers, "memory"), cpu: slices.Contains(m.Controllers, "cpu")}
		if h.v2 && h.dir != "" {
			h = delegated(h.dir, pid, service)
		}
		if h.dir != "" && (h.memory || h.cpu) {
			found = append(found, h)
		}
	}
	return found
}

// folderOf returns where a cgroup is mounted, or "". A container may have only its own part of a hierarchy.
func folderOf(m procfs.Cgroup, mounts []*procfs.MountInfo) string {
	if filepath.Clean(m.Path) != m.Path { // one outside the process's cgroup namespace begins with /..
		return ""
	}
	for _, mount := range mounts {
		matches := m.HierarchyID == 0 && mount.FSType == "cgroup2"
		if len(m.Controllers) > 0 && mount.FSType == "cgroup" {
			_, matches = mount.SuperOptions[m.Controllers[0]]
		}
		if within, err := filepath.Rel(mount.Root, m.Path); matches && err == nil && filepath.IsLocal(within) {
			return filepath.Join(mount.MountPoint, within)
		}
	}
	return ""
}

// delegated readies a cgroup of version 2 that is the daemon's alone, and returns the zero value for any other.
// A service of systemd must be started in its leaf: if it moved there, systemd could not restart it while workers run.
func delegated(dir string, pid int, service bool) hierarchy {
	inLeaf := filepath.Base(dir) == daemonLeaf
	if inLeaf {
		dir = filepath.Dir(dir)
	}
	controllers := words(dir, "cgroup.controllers")
	h := hierarchy{dir: dir, v2: true, memory: slices.Contains(controllers, "memory"), cpu: slices.Contains(controllers, "cpu")}
	if !h.memory && !h.cpu {
		return hierarchy{}
	}
	if !inLeaf {
		if service || !slices.Equal(words(dir, "cgroup.procs"), []string{strconv.Itoa(pid)}) {
			return hierarchy{}
		}
		leaf := filepath.Join(dir, daemonLeaf)
		_ = os.Mkdir(leaf, 0o755) // it may be there, and if it cannot be the write fails
		if write(leaf, "cgroup.procs", pid) != nil {
			return hierarchy{}
		}
	}
	if enable(h) != nil {
		return hierarchy{}
	}
	return h
}
