package integration

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/exec/rejects"
)

// localFolder is a user's folder, with a topology file in which ${ENV-DIR} stands for the folder.
type localFolder struct {
	t         *testing.T
	dir, file string
	env       []string
}

func newLocalFolder(t *testing.T, topology string) localFolder {
	dir := t.TempDir()
	return localFolder{t, dir, writeFile(t, filepath.Join(dir, "t.yaml"), topology), []string{"DIR=" + dir, "TMPDIR=" + dir}}
}

func (f localFolder) path(name string) string { return filepath.Join(f.dir, name) }

func (f localFolder) gale(command string, args ...string) result {
	f.t.Helper()
	return runGale(f.t, f.env, append([]string{command, f.file}, args...)...)
}

// start starts `gale run`, and returns once it has printed a line.
func (f localFolder) start(args ...string) (cmd *exec.Cmd, stdout io.ReadCloser, stderr *bytes.Buffer) {
	f.t.Helper()
	galeBinary(f.t)
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	cmd, stderr = galeCommand(ctx, f.t, f.env, append([]string{"run", f.file}, args...)...), new(bytes.Buffer)
	cmd.Stderr = stderr
	pipe, err := cmd.StdoutPipe()
	check(f.t, errors.Join(err, cmd.Start()))
	buffered := bufio.NewReader(pipe)
	if _, err := buffered.Peek(1); err != nil {
		f.t.Fatalf("it printed nothing: %v\n%s", cmd.Wait(), stderr)
	}
	return cmd, struct {
		io.Reader
		io.Closer
	}{buffered, pipe}, stderr
}

const printTopology = `spouts:
  - {id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}
bolts:
  - {id: out, type: print}
streams:
  - {from: lines, to: out}
`

// printedLines returns the text of the lines that printTopology printed.
func printedLines(t *testing.T, stdout string) string {
	t.Helper()
	var text strings.Builder
	for line := range strings.Lines(stdout) {
		var tuple struct{ Line string }
		check(t, json.Unmarshal([]byte(line), &tuple))
		text.WriteString(tuple.Line + "\n")
	}
	return text.String()
}

func numberedLines(count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintln(&text, n)
	}
	return text.String()
}

func TestRunLoadsALogAndNamesWhatItRejected(t *testing.T) {
	topology := strings.NewReplacer("[access.log]", `["${ENV-DIR}/access.log"]`, "sqlite:", "sqlite:${ENV-DIR}/").Replace(accessLogTopology)
	f := newLocalFolder(t, topology)
	f.env = append(f.env, "DB_PASSWORD=unused")
	log, want := generateLog()
	writeFile(t, f.path("access.log"), "\uFEFF"+strings.ReplaceAll(log, "\n", "\r\n")+"\r\n")
	run := f.gale("run", "-c", "topology.workers=3")
	run.ok()

	db, err := sql.Open("sqlite", f.path("hits.db"))
	check(t, err)
	defer db.Close()
	var got logTotals
	check(t, db.QueryRow("SELECT count(*), sum(status = 404), sum(bytes), sum(bytes IS NULL) FROM hits").
		Scan(&got.rows, &got.notFound, &got.bytes, &got.noBytes))
	if got != want {
		t.Errorf("the table has %+v, want %+v", got, want)
	}

	expectText(t, run.stderr, "parse: not a combined log line: it is cut off in the agent", "GET /cut")
	kept := regexp.MustCompile(`1 tuple was rejected, and kept in (.+)`).FindStringSubmatch(run.stderr)
	if kept == nil {
		t.Fatalf("the summary names no file:\n%s", run.stderr)
	}
	content, err := os.ReadFile(kept[1])
	check(t, err)
	var rejected rejects.Record
	var tuple struct{ Line string }
	check(t, json.Unmarshal(content, &rejected))
	check(t, json.Unmarshal(rejected.Tuple, &tuple))
	if cut := strings.Split(log, "\n")[cutLine-1]; tuple.Line != cut {
		t.Errorf("the line kept is %q, want %q", tuple.Line, cut)
	}
}

func TestRunCarriesOnOnlyFromADataFolder(t *testing.T) {
	f := newLocalFolder(t, printTopology)
	saving := []string{"--data-dir", f.path("data")}
	for _, step := range []struct {
		input string
		args  []string
		want  string
	}{
		{"a\nb\n", saving, "a\nb\n"},
		{"a\nb\n", saving, ""},
		{"a\nb\nc", saving, "c\n"},
		{"a\nb\nc", nil, "a\nb\nc\n"},
		{"other text\n", saving, "other text\n"},
	} {
		writeFile(t, f.path("in.txt"), step.input)
		if got := printedLines(t, f.gale("run", step.args...).ok()); got != step.want {
			t.Errorf("%+q gave %q", step, got)
		}
	}
}

func TestRunDrainsAtASignalAndTheNextRunRepeatsNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			// It follows, so only the signal can end it; and while its output is not read, tuples stay in flight.
			f := newLocalFolder(t, strings.Replace(printTopology, "]}", "], follow: true}", 1))
			input := numberedLines(50_000)
			writeFile(t, f.path("in.txt"), input)
			cmd, stdout, stderr := f.start("--data-dir", f.path("data"))
			f.gale("run", "--data-dir", f.path("data")).fails("is in use by another gale")
			check(t, cmd.Process.Signal(signal))
			first, err := io.ReadAll(stdout)
			if err := errors.Join(err, cmd.Wait()); err != nil {
				t.Fatalf("%v\n%s", err, stderr)
			}
			writeFile(t, f.file, printTopology)
			rest := f.gale("run", "--data-dir", f.path("data")).ok()
			if got := printedLines(t, string(first)+rest); got != input {
				t.Errorf("the two runs printed %d lines, which are not the input's", strings.Count(got, "\n"))
			}
		})
	}
}

func TestRunStopsWhenItsOutputIsClosed(t *testing.T) {
	f := newLocalFolder(t, printTopology)
	writeFile(t, f.path("in.txt"), numberedLines(50_000))
	cmd, stdout, stderr := f.start()
	check(t, stdout.Close())
	if cmd.Wait() == nil {
		t.Error("it succeeded with most of its input unprinted")
	}
	expectText(t, stderr.String(), "nothing reads the output any more")
}

func TestRunFailsWhenItsInputIsMissing(t *testing.T) {
	f := newLocalFolder(t, printTopology)
	f.gale("run").fails(`component "lines"`, "no file matches "+f.path("in.txt"))
}

func TestRunSummaryShowsALastError(t *testing.T) {
	store := `type: sql, with: {url: "sqlite:${ENV-DIR}/out.db", table: t, report: SELECT nothing_such FROM t}`
	f := newLocalFolder(t, strings.Replace(printTopology, "type: print", store, 1))
	writeFile(t, f.path("in.txt"), "a\n")
	expectText(t, f.gale("run").stderr, "The last error of out: the report failed", "nothing_such")
}

func TestTheAccessLogExampleRunsTwice(t *testing.T) {
	galeBinary(t)
	root := t.TempDir()
	for _, name := range []string{"examples/access-log/topology.yaml", "examples/access-log/access.log"} {
		content, err := os.ReadFile(filepath.Join("..", name))
		check(t, err)
		writeFile(t, filepath.Join(root, name), string(content))
	}
	for range 2 {
		cmd := galeCommand(t.Context(), t, []string{"TMPDIR=" + root}, "run", "examples/access-log/topology.yaml")
		cmd.Dir = root
		output, err := cmd.CombinedOutput()
		expectText(t, string(output), "200     678   11865678", "1 tuple was rejected")
		check(t, err)
	}
}

func TestDebugLogsEveryEmitAckAndFail(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, `
spouts: [{id: lines, type: file, with: {paths: "${ENV-DIR}/in.txt"}}]
bolts: [{id: once, command: [python3, once.py]}]
streams: [{from: lines, to: once}]`)
	writeFile(t, f.path("in.txt"), "wind\n")
	writeFile(t, f.path("once.py"), `import storm
class Once(storm.Bolt):
    failed = False
    def process(self, tup):
        (storm.ack if self.failed else storm.fail)(tup)
        self.failed = True
Once().run()
`)
	r := f.gale("run", "-c", "topology.debug=true")
	expectText(t, r.ok()+r.stderr, "msg=emit", "msg=fail", "msg=ack", "wind")
}
