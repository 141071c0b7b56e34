package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// faultyFolder runs the program in testdata/local.
func faultyFolder(t *testing.T) (f localFolder, input string) {
	f, input = newLocalFolder(t, ""), numberedLines(200)
	f.file = built(t, "local", "./testdata/local")
	writeFile(t, f.path("in.txt"), input)
	return f, input
}

// watch starts `gale run`. It returns a wait for text in its output, and a Ctrl-C that returns all of that.
func (f localFolder) watch(args ...string) (await func(string), interrupt func() string) {
	log, err := os.Create(f.path("log"))
	check(f.t, err)
	defer log.Close()
	cmd := galeCommand(f.t.Context(), f.t, f.env, append([]string{"run", f.file}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	check(f.t, cmd.Start())
	said := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	await = func(want string) {
		eventually(f.t, func() error {
			if !strings.Contains(said(), want) {
				return fmt.Errorf("%q is not in:\n%s", want, said())
			}
			return nil
		})
	}
	return await, func() string {
		check(f.t, cmd.Process.Signal(os.Interrupt))
		if err := cmd.Wait(); err != nil {
			f.t.Errorf("%v\n%s", err, said())
		}
		return said()
	}
}

func TestRunFailsWhenALastFlushDoes(t *testing.T) {
	t.Parallel()
	f, _ := faultyFolder(t)
	for _, args := range [][]string{nil, {"--nodes", "2"}} {
		f.gale("run", append(args, "--", "unfinished")...).fails(`component "out" failed when its input ended`, "the disk is full")
	}
}

func TestRunSaysWhyItIsNotEnding(t *testing.T) {
	t.Parallel()
	f, _ := faultyFolder(t)
	await, interrupt := f.watch("--", "failing")
	await("the run does not end until they pass")
	expectText(t, interrupt(), "no such column")
}

func TestRunNotesAPatternOnlyWhileItMatchesNothing(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, strings.Replace(printTopology, `"]}`, `"], follow: true}`, 1))
	note := "lines: waiting for a file to match " + f.path("in.txt")
	await, interrupt := f.watch()
	await("waiting for a file")
	writeFile(t, f.path("in.txt"), "hello\n")
	if await("hello"); strings.Contains(interrupt(), note) {
		t.Error("the note outlasted the file's coming")
	}

	// A second spout shows that the run has started, which it must have for there to be a summary.
	writeFile(t, f.file, strings.Replace(printTopology, "bolts:", "  - {id: idle, type: file, with: {paths: [none.txt], follow: true}}\nbolts:", 1))
	await, interrupt = f.watch()
	await("hello")
	await("waiting for a file")
	here, err := os.Getwd()
	check(t, err)
	expectText(t, interrupt(), "idle: waiting for a file to match "+here+"/none.txt")
}

func TestResendSendsRejectedTuplesThroughOnce(t *testing.T) {
	t.Parallel()
	const topology = `spouts:
  - {id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}
bolts:
  - {id: %s, type: parse, parallelism: 2, with: {format: regex, pattern: '%s'}}
  - {id: out, type: print}
streams:
  - {from: lines, to: %[1]s}
  - {from: %[1]s, to: out}
`
	f, input := newLocalFolder(t, ""), numberedLines(1500)
	writeFile(t, f.path("in.txt"), input)
	var printed string
	for _, step := range []struct {
		bolt, pattern, args, says string
		left                      int
	}{
		{"parse", `^(?P<line>\d)$`, "", "1,490 tuples were rejected", 1490},
		{"other", `^(?P<line>\d+)$`, "--resend", `1,490 kept: there is no longer a component "parse"`, 1490},
		{"parse", `^(?P<line>\d\d\d?)$`, "--resend -c topology.workers=3", "990 of 1,490 rejected tuples went through, and 500 were", 500},
		{"parse", `^(?P<line>\d+)$`, "--resend --nodes 2", "500 of 500 rejected", 0},
		{"parse", `^(?P<line>\d+)$`, "--resend", "0 of 0 rejected", 0},
	} {
		writeFile(t, f.file, fmt.Sprintf(topology, step.bolt, step.pattern))
		run := f.gale("run", append(strings.Fields(step.args), "--data-dir", f.path("data"))...)
		printed += printedLines(t, run.ok())
		expectText(t, run.stderr, step.says)
		kept, err := os.ReadFile(f.path("data/rejected.jsonl"))
		if left := strings.Count(string(kept), "\n"); err != nil || left != step.left {
			t.Fatalf("%+v left %d: %v", step, left, err)
		}
	}
	if !slices.Equal(sortedLines(printed), sortedLines(input)) {
		t.Errorf("the runs printed %d lines, which are not the input's", strings.Count(printed, "\n"))
	}
	f.gale("run", "--resend").fails("--resend needs the --data-dir")
}

func TestNoWindowClosesUntilAllIsResent(t *testing.T) {
	t.Parallel()
	const topology = `spouts:
  - {id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}
bolts:
  - {id: parse, type: parse, with: {format: regex, pattern: '%s'}}
  - {id: hours, type: window, with: {size: 1h, time: at, lag: 1s, fields: {n: count()}}}
  - {id: out, type: print}
streams:
  - {from: lines, to: parse}
  - {from: parse, to: hours}
  - {from: hours, to: out}
`
	f := newLocalFolder(t, fmt.Sprintf(topology, `^(?P<at>x)$`))
	writeFile(t, f.path("in.txt"), numberedLines(1500)+"7200\n"+numberedLines(1500))
	f.gale("run", "--data-dir", f.path("data")).fails("rejected every tuple")
	writeFile(t, f.file, fmt.Sprintf(topology, `^(?P<at>\d+)$`))
	expectText(t, f.gale("run", "--resend", "--data-dir", f.path("data")).ok(), `"n":3000`)
}

func TestRunFailsWhenABoltRejectsAllThatItGets(t *testing.T) {
	t.Parallel()
	const topology = `spouts:
  - {id: lines, type: file, with: {paths: ["${ENV-DIR}/in.csv"]}}
bolts:
  - {id: rows, type: parse, with: {format: csv, fields: [a, b]}}
  - {id: big, type: filter, with: {where: "int(a) > 100"}}
  - {id: out, type: print}
streams:
  - {from: lines, to: rows}
  - {from: rows, to: big}
  - {from: big, to: out}
`
	f := newLocalFolder(t, topology)
	run := func(input string, args ...string) result {
		writeFile(t, f.path("in.csv"), input)
		return f.gale("run", args...)
	}
	const badRows = "a,b\n\n1,2,3\n4,5,6,7\n"
	for _, args := range [][]string{{"--nodes", "2"}, {"--data-dir", f.path("data")}, {"--data-dir", f.path("data"), "--resend"}} {
		failed := run(badRows, args...)
		failed.fails(`bolt "rows" rejected every tuple that it got; the first because: `)
		if exit, ok := errors.AsType[*exec.ExitError](failed.err); !ok || exit.ExitCode() != 1 {
			t.Errorf("%s: %v", args, failed.err)
		}
	}
	run("a,b\nfirst,1\nsecond,2\n").fails(`bolt "big" rejected every tuple that it got; the first because: `, "first")
	for _, input := range []string{"", "a,b\n\n", badRows + "1,2\n", "a,b\nfirst,1\n2,2\n"} {
		run(input).ok()
	}
	writeFile(t, f.file, topology+"  - {from: rows, to: out, grouping: {streamId: rejected, type: SHUFFLE}}\n")
	run(badRows).ok("4,5,6,7")
}

func TestRunRefusesStateThatHasLostCommits(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, `spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts: [{id: total, type: count}, {id: out, type: print}]
streams: [{from: lines, to: total}, {from: total, to: out}]
`)
	writeFile(t, f.path("in.txt"), "a\nb\n")
	f.gale("run", "--data-dir", f.path("data")).ok(`"count":2`)
	logs, _ := filepath.Glob(f.path("data/state/*.log"))
	for _, log := range logs {
		writeFile(t, log, "")
	}
	f.gale("run", "--data-dir", f.path("data")).fails("has been damaged", "start afresh")
}
