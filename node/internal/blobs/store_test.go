package blobs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func hashOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestStoreVerifiesAndCollects(t *testing.T) {
	dir := t.TempDir()
	store, err := OpenStore(dir)
	if err != nil {
		t.Fatal(err)
	}
	holds := func(want int) {
		t.Helper()
		if entries, _ := os.ReadDir(dir); len(entries) != want {
			t.Fatalf("the store holds %v, want %d files", entries, want)
		}
	}
	for _, hash := range []string{hashOf("other"), "../escape", ""} {
		if store.Put(hash, strings.NewReader("code")) == nil {
			t.Errorf("stored under %q", hash)
		}
	}
	holds(0)
	for _, content := range []string{"used", "unused", "used"} {
		if err := store.Put(hashOf(content), strings.NewReader(content)); err != nil {
			t.Fatal(err)
		}
	}
	for i, now := range []time.Time{time.Now(), time.Now().Add(2 * grace)} {
		if err := store.Collect(map[string]bool{hashOf("used"): true}, now); err != nil {
			t.Fatal(err)
		}
		holds(2 - i)
	}
	path, err := store.Find(hashOf("used"))
	if content, _ := os.ReadFile(path); err != nil || string(content) != "used" {
		t.Errorf("found %q, %v", content, err)
	}
}

func TestADamagedBlobIsMissing(t *testing.T) {
	store := &Store{dir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(store.dir, hashOf("code")), []byte("cod"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Find(hashOf("code")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
