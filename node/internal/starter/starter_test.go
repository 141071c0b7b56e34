package starter

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAGoProjectMayHaveAnyTopologysName(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "été")
	if err := Write(folder, Languages[0], Gale{}); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "go", "list", "-C", folder, "-m").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
