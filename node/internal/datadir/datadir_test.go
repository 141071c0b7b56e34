package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFolderThatIsSomeoneElsesIsRefused(t *testing.T) {
	for _, c := range []struct {
		kind        Kind
		holds, want string
	}{
		{Run, "notes.txt code", "<nil>"},
		{Run, "state", `"state" that gale did not make`},
		{Run, "gale.lock state", "<nil>"},
		{Run, "gale.lock node.json state", "belongs to `gale server`"},
		{Node, "lost+found work", "<nil>"},
		{Node, "code", `"code" that gale did not make`},
		{Node, "run", `"run" that gale did not make`},
		{Node, "figures.json", `"figures.json" that gale did not make`},
		{Node, "node.json code", "<nil>"},
		{Node, "gale.lock positions.json state", "belongs to `gale run`"},
	} {
		dir := t.TempDir()
		for name := range strings.FieldsSeq(c.holds) {
			if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for range 2 { // a refusal must leave nothing that lets the next try pass
			lock, err := c.kind.Lock(dir)
			if !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%s with %s: got %v, want %s", c.kind.command, c.holds, err, c.want)
			}
			if err == nil {
				lock.Close()
			}
		}
	}
}

func TestNoFolderIsNamedForATilde(t *testing.T) {
	t.Chdir(t.TempDir())
	if _, err := Node.Lock("~/gale"); !strings.Contains(fmt.Sprint(err), "only a shell") {
		t.Errorf("got %v", err)
	}
}
