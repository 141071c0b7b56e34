package program

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/multilang/venv"
)

//go:embed streamparse_describe.py
var describeScript string

const sparseConfigName = "config.json"

// findStreamparse has streamparse itself turn a topology into Flux, in the environment that its components will have.
func (p *Program) findStreamparse(ctx context.Context, file string, options Options) (err error) {
	if file, err = filepath.Abs(file); err != nil {
		return err
	}
	if p.folder, err = projectOf(file); err != nil {
		return err
	}
	configFile := filepath.Join(p.folder, sparseConfigName)
	p.private = []string{configFile} // it may hold a password for SSH
	text, err := flux.ReadText(configFile)
	if err != nil {
		return err
	}
	name := strings.TrimSuffix(filepath.Base(file), ".py")
	project, err := readProject(text, options.Environment)
	if err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	python, requirements := "python3", filepath.Join(p.folder, project.requirementsFolder, name+".txt")
	if _, err := os.Stat(requirements); err != nil || !project.useVirtualenv {
		requirements = ""
	} else if python, err = environmentFor(ctx, requirements, options); err != nil {
		return err
	}
	described, err := p.describeStreamparse(ctx, python, file)
	if err != nil {
		if requirements == "" {
			err = fmt.Errorf("%w\nwith no %s in use, it needs streamparse in the python3 of the PATH", err, filepath.Join(project.requirementsFolder, name+".txt"))
		}
		return fmt.Errorf("cannot load %s: %w", file, err)
	}
	within := func(path string) string {
		relative, _ := filepath.Rel(filepath.Dir(file), path) // both are absolute, or path is ""
		return relative
	}
	generated, err := project.complete(described, within(filepath.Join(p.folder, "src")), within(requirements))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	p.Source = &conf.Source{File: file, Generated: generated}
	return p.useGale()
}

// projectOf returns the nearest folder above a topology that has a project's settings.
func projectOf(file string) (string, error) {
	for dir := filepath.Dir(file); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, noConfig := os.Stat(filepath.Join(dir, sparseConfigName))
		if _, noSource := os.Stat(filepath.Join(dir, "src")); cmp.Or(noConfig, noSource) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not in a streamparse project, which has %s and src/; "+
		"to run a script as a spout or bolt, name it under `command` in a YAML file", file, sparseConfigName)
}

func environmentFor(ctx context.Context, requirements string, options Options) (python string, err error) {
	store, err := venv.UserStore()
	if err != nil {
		return "", err
	}
	dir, err := venv.Ensure(ctx, store, "python3", requirements, func() {
		if options.Progress != nil {
			fmt.Fprintf(options.Progress, "Installing %s, once.\n", requirements)
		}
	})
	return filepath.Join(dir, "bin", "python"), err
}

func (p *Program) describeStreamparse(ctx context.Context, python, file string) (described sparseTopology, err error) {
	if p.scratch, err = os.MkdirTemp("", "gale-build-"); err != nil {
		return described, err
	}
	output := filepath.Join(p.scratch, "flux.json")
	if _, err := venv.Run(ctx, p.folder, python, "-c", describeScript, file, output); err != nil {
		return described, err
	}
	text, err := flux.ReadText(output)
	if err != nil {
		return described, err
	}
	return described, json.Unmarshal([]byte(text), &described)
}
