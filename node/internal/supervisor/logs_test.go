package supervisor

import (
	"bytes"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestALogIsTrimmedUnderItsWriterAndLosesNoLine(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, w := &Supervisor{Options: Options{Dir: t.TempDir()}}, &worker{topology: "t"}
	launcher, path := system{s}, s.logFile(w)
	s.launcher = launcher
	check(os.MkdirAll(s.runDir(), 0o700))
	check(os.MkdirAll(s.LogDir(), 0o700))
	check(os.WriteFile(path, []byte(strings.Repeat("x", maxLog)+"\n"), 0o600))
	var err error
	w.process, _, err = launcher.start(exec.Command("sh", "-c", "i=0; while [ $i -lt 10000000 ]; do echo $((i += 1)); done"), w)
	check(err)
	defer launcher.kill(w.process)
	awaitLines := func() {
		for deadline := time.Now().Add(time.Minute); tail(path, w.process.LogStart) == ""; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the worker writes nothing")
			}
		}
	}
	awaitLines()
	s.trimLog(w)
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
