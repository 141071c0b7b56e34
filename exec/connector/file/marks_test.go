package file

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gale/gale/exec/topology"
)

func TestACommitThatWasCutAnywhereIsFinishedOnce(t *testing.T) {
	const lines = "{\"a\":1}\n{\"a\":2}\n"
	for written := range len(lines) + 1 {
		path := filepath.Join(t.TempDir(), "out")
		s := &sink{path: path, writer: "t/c"}
		commit := func(part int, number uint64, text string) {
			if err := s.Commit(topology.Transaction{Run: "r", Part: part, Number: number}, []byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		commit(0, 1, "{}\n")
		err := withLock(path, func(f *os.File, info os.FileInfo) error {
			_, _ = f.WriteString(lines[:written])
			cut := mark{Run: "r", Number: 2, UnderWay: &extent{Inode: inodeOf(info), Offset: 3, Length: int64(len(lines))}}
			return marks{marksFormat, map[string]mark{"t/c/0": cut}}.save(path)
		})
		commit(1, 2, "{\"b\":1}\n")
		commit(0, 2, lines)
		commit(0, 2, lines)
		commit(0, 1, "{}\n")
		whole := written / 8 * 8
		if got, _ := os.ReadFile(path); err != nil || string(got) != "{}\n"+lines[:whole]+"{\"b\":1}\n"+lines[whole:] {
			t.Errorf("cut after %d bytes: %q, %v", written, got, err)
		}
	}
}
