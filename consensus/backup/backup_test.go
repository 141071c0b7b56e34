package backup

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/exec/rejects"
)

func TestOnlyAWholeBackupIsRead(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(program, []byte("code"), 0o600); err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	contents := Contents{State: &fsm.State{Index: 7}, Rejected: map[string][]rejects.Record{"t": {{Cause: "why"}}}}
	if err := Write(&file, contents, map[string]string{"hash": program}); err != nil {
		t.Fatal(err)
	}
	code := map[string][]byte{}
	store := func(hash string, content io.Reader) (err error) {
		code[hash], err = io.ReadAll(content)
		return err
	}
	got, err := Read(bytes.NewReader(file.Bytes()), store, "")
	if err != nil || got.State.Index != 7 || got.Rejected["t"][0].Cause != "why" || string(code["hash"]) != "code" {
		t.Fatalf("read %+v and %q, %v", got, code, err)
	}
	for size := range file.Len() {
		if _, err := Read(bytes.NewReader(file.Bytes()[:size]), store, ""); err == nil {
			t.Fatalf("the first %d of %d bytes passed for a backup", size, file.Len())
		}
	}
}
