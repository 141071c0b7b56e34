package inspect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/node/api"
)

func TestFollowingALogThroughARotation(t *testing.T) {
	in := New(Options{LogDir: t.TempDir(), ConcealLog: func(_, text string) string { return strings.ReplaceAll(text, "hunter2", "${X}") }})
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(in.LogDir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	request := logRequest{Name: "t", LogOptions: api.LogOptions{Lines: 2, Follow: true}}
	expect := func(want string) {
		t.Helper()
		answer, err := in.readLogs(request)
		got := ""
		for _, line := range answer.Lines {
			got += fmt.Sprintf("%s %s;", line.Level, line.Text)
		}
		if request.Cursors = answer.Cursors; err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	const head = "time=2130-01-01T00:00:00.000Z level="
	log := head + "INFO one\n" + head + "ERROR hunter2\n\tstack\n" + head + "INFO ha"
	write("t.1.log", log)
	write("t.1.2.log", "of the topology t.1\n")
	expect("ERROR ${X};ERROR \tstack;")
	log += "lf\n" + head + "WARN last\n"
	write("t.1.log", log)
	write("t.1.log.1", log)
	expect("")
	write("t.1.log", head+"INFO new\n")
	expect("INFO half;WARN last;INFO new;")
	expect("")

	request.Cursors = nil
	expect("WARN last;INFO new;")
	request.Cursors, request.Match = nil, "hunter"
	expect("")
}
