package integration

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// eachRelease runs a test on what every release has stored under a name. See scripts/store-release.
func eachRelease(t *testing.T, name string, store func(t *testing.T, dir string), test func(t *testing.T, unpack func(*testing.T) string)) {
	galeBinary(t)
	if *storeRelease != "" {
		dir := t.TempDir()
		store(t, dir)
		pack(t, dir, filepath.Join("testdata/released", *storeRelease, name+".tar.xz"))
	}
	archives, _ := filepath.Glob("testdata/released/*/" + name + ".tar.xz")
	if len(archives) == 0 {
		t.Fatalf("no release has stored %s", name)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) {
			test(t, func(t *testing.T) string {
				dir := t.TempDir()
				shell(t, ".", []string{"from=" + archive, "to=" + dir}, `tar -xf "$from" -C "$to" --no-same-owner`)
				return dir
			})
		})
	}
}

// copyInto copies what one folder holds into another, over what is there.
func copyInto(t *testing.T, from, to string) {
	shell(t, ".", []string{"from=" + from, "to=" + to}, `mkdir -p "$to" && cp -a "$from/." "$to"`)
}

func frozen(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata/released", name))
	check(t, err)
	return path
}

// startIn starts gale in a folder, from which relative paths then lead.
func startIn(t *testing.T, dir string, env []string, args ...string) *exec.Cmd {
	cmd := galeCommand(t.Context(), t, env, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, new(bytes.Buffer), new(bytes.Buffer)
	check(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // the context has killed it, if it had not ended
			t.Logf("gale %s:\n%s", args, cmd.Stderr)
		}
	})
	return cmd
}

// runIn runs gale in a folder to a successful end, and returns its standard output.
func runIn(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := startIn(t, dir, env, args...)
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop() // Wait tells of it
	check(t, cmd.Wait())
	return fmt.Sprint(cmd.Stdout)
}

// fields is what a line of output must have. The line may have more.
type fields = map[string]any

// rowsIn reads the whole JSON lines of the files that match a pattern.
func rowsIn(t *testing.T, pattern string) (rows []fields) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
			rows = append(rows, byValue(t, line).(fields))
		}
	}
	return rows
}

// byValue decodes JSON so that equal numbers are the same however they are spelt. Whole ones stay exact, and others keep 12 digits.
func byValue(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	check(t, decoder.Decode(&value))
	var respell func(any) any
	respell = func(value any) any {
		switch v := value.(type) {
		case json.Number:
			number, _ := new(big.Rat).SetString(v.String())
			if number.IsInt() {
				return json.Number(number.Num().String())
			}
			near, _ := number.Float64()
			return json.Number(fmt.Sprintf("%.12g", near))
		case []any:
			for i := range v {
				v[i] = respell(v[i])
			}
		case fields:
			for name := range v {
				v[name] = respell(v[name])
			}
		}
		return value
	}
	return respell(value)
}

func jsonOf(t *testing.T, value any) []byte {
	text, err := json.Marshal(value)
	check(t, err)
	return text
}

// sameRows compares rows in any order, by the fields that the first wanted one has.
func sameRows(t *testing.T, what string, got, want []fields) error {
	surplus := map[string]int{}
	for _, row := range got {
		maps.DeleteFunc(row, func(name string, _ any) bool { _, wanted := want[0][name]; return !wanted })
		surplus[string(jsonOf(t, row))]++
	}
	for _, row := range want {
		surplus[string(jsonOf(t, byValue(t, jsonOf(t, row))))]--
	}
	var differences []string
	for _, row := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[row] != 0 {
			differences = append(differences, fmt.Sprintf("%+d %s", surplus[row], row))
		}
	}
	if len(differences) == 0 {
		return nil
	}
	return fmt.Errorf("%s has %d rows, want %d; too many (+) and too few (-) are:\n%s",
		what, len(got), len(want), strings.Join(differences[:min(len(differences), 8)], "\n"))
}

// outputs is the rows that files must have, by a pattern of their paths.
type outputs map[string][]fields

func (o outputs) differences(t *testing.T, dir string) (all []error) {
	for _, pattern := range slices.Sorted(maps.Keys(o)) {
		all = append(all, sameRows(t, pattern, rowsIn(t, filepath.Join(dir, pattern)), o[pattern]))
	}
	return all
}

func (o outputs) expect(t *testing.T, dir string) {
	t.Helper()
	check(t, errors.Join(o.differences(t, dir)...))
}

func (o outputs) await(t *testing.T, dir string) {
	t.Helper()
	eventually(t, func() error { return errors.Join(o.differences(t, dir)...) })
}

// numbered returns a row for each number below a count.
func numbered(count int, row func(n int) fields) (rows []fields) {
	for n := range count {
		rows = append(rows, row(n))
	}
	return rows
}
