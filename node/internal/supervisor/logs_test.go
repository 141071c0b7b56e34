package supervisor

import (
	"os"
	"strings"
	"testing"
)

func TestALogIsTrimmedUnderItsWriter(t *testing.T) {
	s, w := &Supervisor{Options: Options{Dir: t.TempDir()}}, &worker{topology: "t", process: new(process)}
	path := s.logFile(w)
	file, _, err := openLog(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	write := func(text string) {
		if _, err := file.WriteString(text); err != nil {
			t.Fatal(err)
		}
	}
	write(strings.Repeat("x", maxLog) + "\nold\n")
	s.trimLog(w)
	write("new\n")
	if current, _ := os.ReadFile(path); string(current) != "new\n" || tail(path+".1", 0) != "old" || tail(path, 4) != "" {
		t.Errorf("the log holds %.20q, and the last one ends with %.20q", current, tail(path+".1", 0))
	}
}
