package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

// A machine has memory in only one version of cgroups. So these tests stand a folder in for version 2, with the files that the kernel would make.
func TestVersion2IsUsedOnlyWhereTheCgroupIsTheDaemonsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		path, procs   string
		service, used bool
	}{
		"started in its leaf":        {"/unit/gale-daemon", "", true, true},
		"alone":                      {"/unit", "7\n", false, true},
		"beside a shell":             {"/unit", "6\n7\n", false, false},
		"a service that has no leaf": {"/unit", "7\n", true, false},
		"outside the mount":          {"/../unit", "7\n", false, false},
	} {
		unit, group := filepath.Join(t.TempDir(), "unit"), "gale-node-n/w/"
		for file, text := range map[string]string{
			"cgroup.controllers": "cpu io memory\n", "cgroup.procs": c.procs, "cgroup.subtree_control": "", "gale-daemon/cgroup.procs": "",
			"gale-node-n/cgroup.subtree_control": "", group + "memory.max": "", group + "memory.oom.group": "", group + "cpu.weight": "", group + "cgroup.procs": "",
			group + "memory.events": "low 0\nmax 9\noom 1\noom_kill 2\n",
		} {
			path := filepath.Join(unit, file)
			if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
				t.Fatal("cannot write", path)
			}
		}
		mounts := []*procfs.MountInfo{{FSType: "cgroup2", Root: "/", MountPoint: filepath.Dir(unit)}}
		n := open("n", usable([]procfs.Cgroup{{Path: c.path}}, mounts, 7, c.service))
		held, err := n.Confine("w", 8, Limits{Memory: 1 << 20, Weight: 50})
		killed, atLimit := n.OutOfMemory("w")
		n.Close()
		var written []string
		for _, file := range []string{"cgroup.subtree_control", "gale-node-n/cgroup.subtree_control", group + "memory.max", group + "memory.oom.group", group + "cpu.weight", group + "cgroup.procs"} {
			written = append(written, words(unit, file)...)
		}
		want := map[bool]string{true: "+memory +cpu +memory +cpu 1048576 1 50 8"}[c.used]
		if err != nil || held != (Held{c.used, c.used}) || killed != c.used || atLimit != c.used || strings.Join(written, " ") != want {
			t.Errorf("%s: %+v, %v, killed %v; it wrote %q", name, held, err, killed, written)
		}
	}
}
