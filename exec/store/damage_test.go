package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/store"
)

func TestDamageIsFoundBeforeAnythingIsRead(t *testing.T) {
	original, ledger := t.TempDir(), conf.Ledger{}
	for number := uint64(1); number <= 3; number++ { // each opening flushes what the last one wrote
		db := store.New(original, true)
		stage(t, db, 1, number, fmt.Sprint("key", number), "value")
		ledger = committed(ledger, 1, number)
		_, err := db.Advance(theCopy, ledger)
		check(t, errors.Join(err, db.Close()))
	}
	for name, test := range map[string]struct {
		files string
		spoil func([]byte) []byte
	}{
		"none":                        {"nothing", nil},
		"a manifest without its end":  {"MANIFEST-*", func(b []byte) []byte { return b[:len(b)-1] }},
		"a table without its end":     {"*.sst", func(b []byte) []byte { return b[:len(b)/2] }},
		"a table with one wrong byte": {"*.sst", func(b []byte) []byte { b[5]++; return b }},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, os.CopyFS(dir, os.DirFS(original)))
			paths, err := filepath.Glob(filepath.Join(dir, test.files))
			check(t, err)
			for _, path := range paths {
				content, err := os.ReadFile(path)
				check(t, errors.Join(err, os.WriteFile(path, test.spoil(content), 0o600)))
			}
			db := open(t, dir)
			if err = db.Scrub(nil); test.spoil == nil {
				check(t, err)
				wantAll(t, db, ledger, "key1=value key2=value key3=value ")
				return
			}
			_, later := db.Advance(theCopy, ledger)
			if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), dir) || !errors.Is(later, store.ErrDamaged) {
				t.Errorf("got %v, and then %v", err, later)
			}
		})
	}
}
