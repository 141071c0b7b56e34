package multilang

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/multilang/venv"
	"github.com/gale/gale/exec/topology"
)

//go:embed adapters/storm.py adapters/storm.js adapters/preload.js
var adapters embed.FS

// The folders within a child's scratch folder.
const (
	adaptersFolder = "adapters"
	filesFolder    = "files"
	pidFolder      = "pids"
)

// prepare fills a child's scratch folder, and builds its environment if need be.
func (c Command) prepare(task *topology.Task, scratch string) (child.Command, error) {
	if len(c.Args) == 0 {
		return child.Command{}, errors.New("its command is empty")
	}
	if err := errors.Join(os.CopyFS(scratch, adapters), os.Mkdir(filepath.Join(scratch, pidFolder), 0o700)); err != nil {
		return child.Command{}, err
	}
	if c.Files != nil {
		files := filepath.Join(scratch, filesFolder)
		if err := copyRunnable(files, c.Files); err != nil {
			return child.Command{}, fmt.Errorf("copy its files: %w", err)
		}
		if c.Dir = filepath.Join(files, c.Dir); c.Requirements != "" {
			c.Requirements = filepath.Join(files, c.Requirements)
		}
	}
	env, path := c.environment(filepath.Join(scratch, adaptersFolder))
	if c.Requirements != "" {
		dir, err := c.virtualEnvironment(task)
		if err != nil {
			return child.Command{}, err
		}
		env = append(env, venv.Activate(dir, path)...)
	}
	return child.Command{Args: c.Args, Dir: c.Dir, Env: env, Scratch: scratch}, nil
}

// copyRunnable makes every file executable, since embedding drops modes.
func copyRunnable(dir string, files fs.FS) error {
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o700))
	})
}

// environment puts gale's adapters where a script finds them only if it brings none.
func (c Command) environment(adapters string) (env []string, path string) {
	vars := map[string]string{"PYTHONUTF8": "1"}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		vars[name] = value
	}
	add := func(name, separator, value string) {
		vars[name] = strings.TrimPrefix(vars[name]+separator+value, separator)
	}
	for name, value := range c.Env {
		if name == "PATH" {
			add(name, ":", value)
		} else {
			vars[name] = value
		}
	}
	add("PYTHONPATH", ":", adapters)
	add("NODE_OPTIONS", " ", "--require "+strconv.Quote(filepath.Join(adapters, "preload.js")))
	for name, value := range vars {
		env = append(env, name+"="+value)
	}
	return env, vars["PATH"]
}

var versionedPython = regexp.MustCompile(`^python3\.\d+$`)

func (c Command) virtualEnvironment(task *topology.Task) (dir string, err error) {
	// A cluster's worker runs in its topology's folder, beside those of the node's other topologies.
	store := filepath.Join("..", ".python")
	if task.Local() {
		if store, err = venv.UserStore(); err != nil {
			return "", err
		}
	}
	python := "python3"
	if versionedPython.MatchString(c.Args[0]) {
		python = c.Args[0]
	}
	defer task.SetNote("")
	return venv.Ensure(task.Context(), store, python, c.Requirements, func() {
		task.SetNote("installing its requirements")
		task.Log().Info("installing its requirements", "file", filepath.Base(c.Requirements))
	})
}
