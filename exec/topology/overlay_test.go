package topology_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// edit replaces some text of a source file, for one build.
type edit struct{ path, old, replacement string }

// buildWith returns the program of this package's tests, built with edits.
func buildWith(t *testing.T, edits ...edit) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds gale again")
	}
	dir, replaced := t.TempDir(), map[string]string{}
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for i, e := range edits {
		original, _ := filepath.Abs(e.path)
		from := original
		if edited, ok := replaced[original]; ok {
			from = edited
		}
		source, err := os.ReadFile(from)
		if err != nil || !bytes.Contains(source, []byte(e.old)) {
			t.Fatalf("%s no longer has %q: %v", e.path, e.old, err)
		}
		replaced[original] = write(fmt.Sprint(i, ".go"), bytes.Replace(source, []byte(e.old), []byte(e.replacement), 1))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": replaced})
	program := filepath.Join(dir, "edited.test")
	build := exec.Command("go", "test", "-vet=off", "-overlay", write("overlay.json", overlay), "-c", "-o", program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func TestTheSimulationCatchesAPlantedBug(t *testing.T) {
	program := buildWith(t, edit{"../internal/dataflow/output.go", "for o.count > o.undoTo {", "for o.count > o.undoTo+1 {"})
	output, _ := exec.Command(program, "-test.failfast", "-test.run", "^TestSimulation$").CombinedOutput()
	if !strings.Contains(string(output), "--- FAIL: TestSimulation/seed=") {
		t.Errorf("with an emit that is not undone, it printed:\n%s", output)
	}
}

// seededRuntime takes chance out of Go's runtime: maps, math/rand, select and timers that are due together draw on one
// sequence within a synctest bubble, and no goroutine loses its turn to the real clock.
func seededRuntime(t *testing.T) []edit {
	paths, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	root, modules, _ := strings.Cut(strings.TrimSpace(string(paths)), "\n")
	if strings.HasPrefix(root, modules) {
		t.Skip("go takes no overlay for a toolchain in the module cache")
	}
	in := func(name string) string { return filepath.Join(root, "src", "runtime", name) }
	return []edit{
		{in("rand.go"), "globalRand.state.Init(*seed)", "globalRand.state.Init([32]byte{1})"},
		{in("rand.go"), "func maps_rand() uint64 {\n\treturn rand()\n}", "func maps_rand() uint64 { return rand() }\n\nvar drawn uint64"},
		{in("rand.go"), "func rand() uint64 {", `func rand() uint64 {
			if getg().bubble != nil {
				drawn += 0x9e3779b97f4a7c15
				high, low := math.Mul64(drawn, drawn^0xbf58476d1ce4e5b9)
				return high ^ low
			}`},
		{in("select.go"), "cheaprandn(uint32(norder + 1))", "randn(uint32(norder + 1))"},
		{in("time.go"), "t.rand = cheaprand()", "t.rand = uint32(rand())"},
		{in("proc.go"), "pp.schedtick%61 == 0 &&", "false &&"},
		{in("proc.go"), "func retake(now int64) uint32 {", "func retake(now int64) uint32 {\n\tif now != 0 {\n\t\treturn 0\n\t}"},
	}
}

// Its first build takes minutes, since all else depends on the runtime. To repeat one seed, give -first-seed and -simulations 1.
func TestASeedRepeatsItsRun(t *testing.T) {
	program, traceFile := buildWith(t, seededRuntime(t)...), filepath.Join(t.TempDir(), "trace")
	trace := func(seed uint64) []string {
		run := exec.Command(program, "-test.run", "^TestSimulation$", "-simulations", "1", "-first-seed", fmt.Sprint(seed), "-trace-file", traceFile)
		run.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=off")
		output, err := run.CombinedOutput()
		written, unread := os.ReadFile(traceFile)
		if err != nil || unread != nil {
			t.Fatalf("seed %d: %v, %v\n%s", seed, err, unread, output)
		}
		return strings.Split(string(written), "\n")
	}
	calls := 0
	for seed := range simulatedSeeds {
		first, second := trace(seed), trace(seed)
		calls += len(first) - 2
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Errorf("seed %d parts at line %d:\n%.200s\n%.200s", seed, i+1, first[i], second[i])
				break
			}
		}
	}
	if calls == 0 {
		t.Error("the traces are empty")
	}
}
