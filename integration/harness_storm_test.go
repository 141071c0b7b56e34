package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// mavenJars returns the jars of some of the files in scripts/servers.
func mavenJars(t *testing.T, names ...string) (jars []string) {
	galeBinary(t)
	tools, err := installServers()
	check(t, err)
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join(tools, name+".classpath"))
		check(t, err)
		jars = append(jars, filepath.SplitList(strings.TrimSpace(string(text)))...)
	}
	return jars
}

// sampleJar builds a package of testdata/storm against those libraries, once. The jar has no class of theirs.
func sampleJar(t *testing.T, pkg string, libraries ...string) string {
	path, classPath := filepath.Join(binDir, pkg+"-"+libraries[0]+".jar"), strings.Join(mavenJars(t, libraries...), ":")
	build, _ := builds.LoadOrStore(path, sync.OnceValue(func() error {
		sources, _ := filepath.Glob(filepath.Join("testdata/storm", pkg, "*.java"))
		for _, command := range [][]string{
			append([]string{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8", "-cp", classPath, "-d", path + ".d"}, sources...),
			{"jar", "cf", path, "-C", path + ".d", ".", "-C", "testdata/storm", "resources"},
		} {
			if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", command[0], err, output)
			}
		}
		return nil
	}))
	check(t, build.(func() error)())
	return path
}

// jarsFlag names libraries to gale.
func jarsFlag(t *testing.T, libraries ...string) string {
	return "--jars=" + strings.Join(mavenJars(t, libraries...), ",")
}

// stormCommand runs a class of Storm's server or its commands, with no gale.
func stormCommand(t *testing.T, jar string, args ...string) *exec.Cmd {
	classPath := strings.Join(append(mavenJars(t, "storm-server"), jar), ":")
	cmd := exec.CommandContext(t.Context(), "java", append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.io.tmpdir=" + t.TempDir(), "-Dstorm.jar=" + jar, "-cp", classPath}, args...)...)
	cmd.Dir = t.TempDir()
	return cmd
}

// results is the folder in which the samples write what they see.
type results struct {
	t      *testing.T
	folder string
}

func newResults(t *testing.T) results { return results{t, t.TempDir()} }

// lines returns those of a file, sorted and each once, since a replay may repeat any.
func (r results) lines(file string) []string {
	text, _ := os.ReadFile(filepath.Join(r.folder, file)) // there is none at first
	lines := strings.Split(string(text), "\n")
	return slices.Compact(slices.Sorted(slices.Values(lines[:len(lines)-1])))
}

// are waits until a file has just these lines.
func (r results) are(file string, want ...string) {
	r.t.Helper()
	slices.Sort(want)
	eventually(r.t, func() error {
		if got := r.lines(file); !slices.Equal(got, slices.Compact(slices.Clone(want))) {
			return fmt.Errorf("%s has %q, and should have %q", file, got, want)
		}
		return nil
	})
}

// has waits until a file has each of these lines.
func (r results) has(file string, wanted ...string) {
	r.t.Helper()
	eventually(r.t, func() error {
		got := r.lines(file)
		if i := slices.IndexFunc(wanted, func(want string) bool { return !slices.Contains(got, want) }); i >= 0 {
			return fmt.Errorf("%s lacks %q, and has %q", file, wanted[i], got)
		}
		return nil
	})
}

// linesFor returns a line for each number below a count.
func linesFor(count int, line func(n int) string) (lines []string) {
	for n := range count {
		lines = append(lines, line(n))
	}
	return lines
}
