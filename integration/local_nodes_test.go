package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// processes counts those that have the folder in their environment, as all that a run starts do.
func (f localFolder) processes() (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte("TMPDIR="+f.dir+"\x00")) {
			n++
		}
	}
	return n
}

func (f localFolder) cleared() error {
	if folders, _ := filepath.Glob(f.path("gale-run-*")); len(folders)+f.processes() > 0 {
		return fmt.Errorf("%d processes and the folders %v are left", f.processes(), folders)
	}
	return nil
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func TestRunOnNodesIsAsLocalModeAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, strings.NewReplacer("${ENV-DIR}/", "", "type: print", "type: print, parallelism: 3").Replace(printTopology))
	input := numberedLines(20_000)
	writeFile(t, f.path("in.txt"), input)
	run := func(args ...string) (string, string) {
		var stderr bytes.Buffer
		cmd := galeCommand(t.Context(), t, f.env, append([]string{"run", "t.yaml", "--data-dir", "data"}, args...)...)
		cmd.Dir, cmd.Stderr = f.dir, &stderr
		stdout, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v\n%s", err, &stderr)
		}
		return printedLines(t, string(stdout)), stderr.String()
	}
	printed, summary := run("--nodes", "3")
	if !slices.Equal(sortedLines(printed), sortedLines(input)) {
		t.Errorf("it printed %d lines, which are not the input's", strings.Count(printed, "\n"))
	}
	expectText(t, summary, "P50", "lines      1      20000    20000")
	check(t, f.cleared())
	writeFile(t, f.path("in.txt"), input+"more\n")
	if printed, _ := run(); printed != "more\n" {
		t.Errorf("the next run printed %d lines", strings.Count(printed, "\n"))
	}
}

func TestRunOnNodesLeavesNothingAfterASignal(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			f := newLocalFolder(t, strings.Replace(printTopology, "]}", "], follow: true}", 1))
			input := numberedLines(20_000)
			writeFile(t, f.path("in.txt"), input)
			cmd, stdout, stderr := f.start("--nodes", "2", "--data-dir", f.path("data"))
			if n := f.processes(); n != 6 && n != 0 { // 0 where there is no /proc
				t.Errorf("%d processes, want the command, its reaper, two nodes and two workers", n)
			}
			check(t, cmd.Process.Signal(signal))
			first, err := io.ReadAll(stdout)
			if err = errors.Join(err, cmd.Wait()); signal == syscall.SIGKILL {
				eventually(t, f.cleared)
				return
			} else if err != nil {
				t.Fatalf("%v\n%s", err, stderr)
			}
			check(t, f.cleared())
			writeFile(t, f.file, printTopology)
			if got := printedLines(t, string(first)+f.gale("run", "--data-dir", f.path("data")).ok()); got != input {
				t.Errorf("the two runs printed %d lines, which are not the input's", strings.Count(got, "\n"))
			}
		})
	}
}

func TestRunOnNodesLeavesNothingAfterAnError(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, printTopology)
	f.gale("run", "--nodes", "0").fails("from 1 to 32")
	f.gale("run", "--nodes", "2").fails("no file matches " + f.path("in.txt"))
	check(t, f.cleared())

	writeFile(t, f.path("in.txt"), numberedLines(50_000))
	cmd, stdout, stderr := f.start("--nodes", "1")
	if check(t, stdout.Close()); cmd.Wait() == nil {
		t.Error("it succeeded with most of its input unprinted")
	}
	expectText(t, stderr.String(), "nothing reads the output any more")
	check(t, f.cleared())
}

func TestRunOnNodesOutlivesAWorker(t *testing.T) {
	t.Parallel()
	f, input := faultyFolder(t)
	run := f.gale("run", "--nodes", "2", "--", "crash")
	if got := slices.Compact(sortedLines(run.ok())); !slices.Equal(got, sortedLines(input)) {
		t.Errorf("it printed %d different lines", len(got))
	}
	expectText(t, run.stderr, "1 worker crashed")
}
