package supervisor

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/node/internal/supervisor/cgroup"
)

// slowPauser runs before at the start of each pause.
type slowPauser struct {
	system
	before func()
}

func (s slowPauser) pause(p *process) func() {
	s.before()
	return s.system.pause(p)
}

func TestALogIsTrimmedUnderItsWriterAndLosesNoLine(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, w := &Supervisor{Options: Options{Dir: t.TempDir()}}, &worker{topology: "t"}
	launcher, path := system{s}, s.logFile(w)
	check(os.MkdirAll(s.runDir(), 0o700))
	check(os.MkdirAll(s.LogDir(), 0o700))
	check(os.WriteFile(path, []byte(strings.Repeat("x", maxLog)+"\n"), 0o600))
	var err error
	w.process, _, err = launcher.start(exec.Command("sh", "-c", "i=0; while [ $i -lt 10000000 ]; do echo $((i += 1)); [ $((i % 2000)) != 0 ] || sleep 0.01; done"), w, cgroup.Limits{})
	check(err)
	defer launcher.kill(w.process)
	awaitLines := func() {
		info, err := os.Stat(path)
		check(err)
		for deadline := time.Now().Add(time.Minute); tail(path, info.Size()) == ""; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the worker writes nothing")
			}
		}
	}
	pauses := 0
	s.launcher = slowPauser{launcher, func() {
		pauses++
		awaitLines() // which the first part of the copy lacks
	}}
	if s.trimLog(w); pauses != 1 {
		t.Fatalf("the worker was paused %d times", pauses)
	}
	awaitLines()
	launcher.kill(w.process)
	<-w.process.exit

	older, err := os.ReadFile(path + ".1")
	check(err)
	current, err := os.ReadFile(path)
	check(err)
	whole := current[:bytes.LastIndexByte(current, '\n')+1] // the kill may cut a line short
	for i, line := range bytes.Fields(append(older, whole...))[1:] {
		if string(line) != strconv.Itoa(i+1) {
			t.Fatalf("line %d is %.20q", i+1, line)
		}
	}
}

func TestALogsSecretsAreKeptForAsLongAsItIs(t *testing.T) {
	s := &Supervisor{Options: Options{Dir: t.TempDir()}}
	path := s.logFile(&worker{topology: "t"})
	expect := func(want string, errs ...error) {
		t.Helper()
		if got := s.ConcealLog("t.0.log", "hush hush-more"); got != want || errors.Join(errs...) != nil {
			t.Fatalf("got %q and %v, want %q", got, errs, want)
		}
	}
	keep := func(value string) error { return s.keepLogSecrets(path, map[string]string{"pw": value}) }
	expect("${pw} ${pw}", os.MkdirAll(s.runDir(), 0o700), os.MkdirAll(s.LogDir(), 0o700),
		keep("hush"), keep("hush-more"), os.WriteFile(path+".1", nil, 0o600), s.collectLogs(time.Now()))
	late := time.Now().Add(2 * logLife)
	expect("hush hush-more", s.collectLogs(late), s.collectLogs(late))

	expect(withheld, keep("hush"), os.WriteFile(path, []byte("hush"), 0o600), os.Remove(s.logKeyFile()))
	if expect("hush ${pw}", keep("hush-more")); tail(path, 0) != "" {
		t.Error("a log is kept whose secrets are lost")
	}
}
