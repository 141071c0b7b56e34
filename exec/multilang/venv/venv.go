// Package venv builds Python virtual environments from requirements files, each once.
package venv

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/gale/gale/exec/multilang/child"
)

const (
	// buildLimit bounds the build, and the wait for another process's.
	buildLimit = 30 * time.Minute
	maxFile    = 1 << 20
	// doneName marks an environment as whole. One cannot be built aside and renamed: its scripts hold its path.
	doneName = "gale.done"
	// maxShown is how much of the end of pip's output an error has.
	maxShown = 1500
)

// UserStore returns where environments are kept outside a cluster.
func UserStore() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "gale", "python"), err
}

// Ensure returns the environment in store for an interpreter and a requirements file.
// If there is none yet, it calls building and builds it.
func Ensure(ctx context.Context, store, python, requirements string, building func()) (dir string, err error) {
	ctx, cancel := context.WithTimeout(ctx, buildLimit)
	defer cancel()
	wanted, err := readAll(requirements, map[string]bool{})
	if err != nil {
		return "", fmt.Errorf("read the requirements: %w", err)
	}
	identity, err := Run(ctx, "", python, "-c", "import sys; print(sys.base_prefix, sys.version)")
	if err != nil {
		return "", fmt.Errorf("%s needs Python: %w", filepath.Base(requirements), err)
	}
	if dir, err = filepath.Abs(filepath.Join(store, fmt.Sprintf("%.12x", sha256.Sum256(append(identity, wanted...))))); err != nil {
		return "", err
	}
	if err := os.MkdirAll(store, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return "", fmt.Errorf("wait for another build of %s: %w", dir, err)
	}
	defer lock.Close()
	if _, err := os.Stat(filepath.Join(dir, doneName)); err == nil {
		return dir, nil
	}
	building()
	if err := build(ctx, dir, python, requirements); err != nil {
		return "", errors.Join(fmt.Errorf("build the environment for %s: %w", filepath.Base(requirements), err), os.RemoveAll(dir))
	}
	return dir, nil
}

var nestedFile = regexp.MustCompile(`(?m)^(?:-[rc]|--requirement|--constraint)[ =]*([^\s:]+)(?:\s|$)`)

// readAll returns the text of a requirements file and of those that it names, so that a change to any is seen.
func readAll(path string, seen map[string]bool) ([]byte, error) {
	if seen[path] {
		return nil, nil
	}
	seen[path] = true
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFile) {
		return nil, fmt.Errorf("%s must be a plain file of at most %d MiB", path, maxFile>>20)
	}
	text, err := os.ReadFile(path)
	for _, named := range nestedFile.FindAllSubmatch(text, -1) {
		more, _ := readAll(filepath.Join(filepath.Dir(path), string(named[1])), seen) // pip says what is wrong with it
		text = append(text, more...)
	}
	return text, err
}

func build(ctx context.Context, dir, python, requirements string) error {
	if _, err := Run(ctx, "", python, "-m", "venv", "--clear", dir); err != nil {
		return err
	}
	_, err := Run(ctx, filepath.Dir(requirements), filepath.Join(dir, "bin", "python"),
		"-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check", "-r", filepath.Base(requirements))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, doneName), nil, 0o600)
}

// Run runs a command in a folder. An error has the end of what it printed.
func Run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	output, err := child.Run(ctx, child.Command{Args: args, Dir: dir})
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, strings.ToValidUTF8(string(output[max(0, len(output)-maxShown):]), ""))
	}
	return output, err
}

// Activate returns the variables that put an environment ahead of a PATH.
func Activate(dir, path string) []string {
	return []string{"VIRTUAL_ENV=" + dir, "PATH=" + filepath.Join(dir, "bin") + string(filepath.ListSeparator) + path}
}
