package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// scriptFolder is a user's folder with a topology and the scripts of testdata/multilang.
func scriptFolder(t *testing.T, topology string) localFolder {
	galeBinary(t)
	f := newLocalFolder(t, topology)
	check(t, os.CopyFS(f.dir, os.DirFS("testdata/multilang")))
	return f
}

// installed returns the path of something that scripts/test installs.
func installed(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("..", ".tools", name))
	check(t, err)
	if _, err := os.Stat(filepath.Join("..", ".tools", "python", "stamp")); err != nil {
		lacks(t, "pystorm and streamparse, which scripts/lint/scripts installs")
	}
	return path
}

// pathWithPystorm is a PATH whose python3 has pystorm and streamparse.
func pathWithPystorm(t *testing.T) string {
	return "PATH=" + installed(t, "python/bin") + ":" + os.Getenv("PATH")
}

// offlinePip has environments built from a folder of wheels, and kept in a folder of the test's.
func offlinePip(t *testing.T, wheels string) []string {
	return []string{"PIP_NO_INDEX=1", "PIP_FIND_LINKS=" + wheels, "PIP_NO_COMPILE=0", "XDG_CACHE_HOME=" + t.TempDir()}
}

// printedTuples reads what `print` bolts wrote, among other lines.
func printedTuples[T any](t *testing.T, output string) (tuples []T) {
	t.Helper()
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			var tuple T
			check(t, json.Unmarshal([]byte(line), &tuple))
			tuples = append(tuples, tuple)
		}
	}
	return tuples
}

// workerLogs returns all that the nodes' workers have logged and printed.
func workerLogs(nodes ...*node) string {
	var all strings.Builder
	for _, n := range nodes {
		paths, _ := filepath.Glob(filepath.Join(n.dir, "logs", "*.log"))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			check(n.t, err)
			all.Write(text)
		}
	}
	return all.String()
}

func awaitLogged(n *node, wanted ...string) {
	n.t.Helper()
	eventually(n.t, func() error {
		logs := workerLogs(n)
		for _, want := range wanted {
			if !strings.Contains(logs, want) {
				return fmt.Errorf("%q is not in:\n%s", want, logs)
			}
		}
		return nil
	})
}

// loneNode starts a cluster of one node, whose workers have env.
func loneNode(t *testing.T, env ...string) *node {
	n := newNode(t)
	n.start(env)
	n.awaitReady()
	return n
}
