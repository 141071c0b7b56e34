package program

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t *testing.T, files map[string]string) *Program {
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	return &Program{Source: &conf.Source{File: filepath.Join(dir, "t.yaml")}, folder: dir, private: []string{filepath.Join(dir, "secret.properties")}}
}

func TestBundleHoldsOnlyWhatTheTopologyNeeds(t *testing.T) {
	p := folderOf(t, map[string]string{
		"t.yaml": "12345", "lib/code.py": "123", "keep.tmp": "",
		".gitignore": "# comment\r\n*.tmp\r\n*.yaml\r\nbuild/\r\n", ".galeignore": "!keep.tmp\n", "lib/.gitignore": "/local\n",
		".env": "", ".git/config": "", "a.tmp": "", "build/x": "", "lib/local": "", "secret.properties": "",
		"venv/pyvenv.cfg": "", "venv/lib/x.py": "", "data/gale.lock": "", "data/positions.json": "", "out.db": "", "out.db-wal": "",
	})
	p.Topology.Components = []conf.Component{{LocalPaths: []conf.LocalPath{{Path: "out.db", Written: true}}}}
	var first, second bytes.Buffer
	contents, err := p.Bundle(&first)
	if err != nil || contents.Source.File != "t.yaml" || contents.Files != 3 || contents.Bytes != 8 {
		t.Fatalf("got %+v, %v", contents, err)
	}
	must(t, os.Chtimes(p.Source.File, time.Unix(1, 0), time.Unix(1, 0)))
	if _, err := p.Bundle(&second); err != nil || !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Fatalf("the same files gave another bundle (%v)", err)
	}

	dir := t.TempDir()
	must(t, Unpack(&first, dir))
	var names []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			names = append(names, name)
		}
		return err
	}))
	if want := []string{"keep.tmp", "lib/code.py", "t.yaml"}; !slices.Equal(names, want) {
		t.Errorf("unpacked %v, want %v", names, want)
	}
}

func TestBundleRefusesAFolderPastTheLimit(t *testing.T) {
	p := folderOf(t, map[string]string{"t.yaml": "", "huge.log": ""})
	must(t, os.Truncate(filepath.Join(filepath.Dir(p.Source.File), "huge.log"), MaxBundleBytes+1))
	if _, err := p.Bundle(io.Discard); err == nil || !strings.Contains(err.Error(), "huge.log takes the upload past its limit") {
		t.Errorf("got %v", err)
	}
}

func TestUnpackRefusesWhatBundleNeverWrites(t *testing.T) {
	outside := t.TempDir()
	for _, header := range []tar.Header{
		{Name: "../escaped"},
		{Name: filepath.Join(outside, "escaped")},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside},
		{Name: "huge", Size: MaxBundleBytes + 1},
	} {
		var bundle bytes.Buffer
		compressed := gzip.NewWriter(&bundle)
		must(t, tar.NewWriter(compressed).WriteHeader(&header))
		must(t, compressed.Close())
		if err := Unpack(&bundle, filepath.Join(outside, "dir")); err == nil {
			t.Errorf("%s was accepted", header.Name)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(outside, "*")); len(left) != 1 {
		t.Errorf("beside the folder: %v", left)
	}
}
