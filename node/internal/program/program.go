// Package program turns what a user calls a topology (a YAML file, a Go package's folder or a built
// program) into a description and something that a node can run.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/control"
)

// Options are what the command line adds to a topology.
type Options struct {
	// Name, when set, replaces the topology's own.
	Name string
	// Config overrules the topology's own keys.
	Config conf.Config
	// Filter is a properties file for a YAML file's placeholders.
	Filter string
	// Args are a Go program's arguments.
	Args []string
}

// Program is a valid topology that is ready to run on this machine. Close it when done.
type Program struct {
	Topology conf.Topology
	// Executable is the worker program. For a YAML file it is gale itself.
	Executable string
	Args       []string
	// Source is set only for a YAML file.
	Source *conf.Source

	filter  string
	pkg     string // the Go package's folder, if it was built from one
	scratch string // where builds go
}

// Load builds target if need be, asks it for its description, applies options and validates the result.
func Load(ctx context.Context, target string, options Options) (*Program, error) {
	p := &Program{Args: options.Args, filter: options.Filter}
	if err := p.load(ctx, target, options); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close removes what Load and Build made.
func (p *Program) Close() error { return os.RemoveAll(p.scratch) }

func (p *Program) load(ctx context.Context, target string, options Options) (err error) {
	if err := p.find(ctx, target); err != nil {
		return err
	}
	if p.Topology, err = control.Describe(ctx, p.Executable, p.Args, p.Source); err != nil {
		return err
	}
	p.Topology.Name = cmp.Or(options.Name, p.Topology.Name)
	p.Topology.Config = p.Topology.Config.With(options.Config)
	if err := p.Topology.Validate(); err != nil {
		return errors.New(p.Conceal(err.Error()))
	}
	for i := range p.Topology.Components {
		c := &p.Topology.Components[i]
		if _, err := p.Topology.NeedsOf(c); err != nil {
			return fmt.Errorf("%s %q: %s", c.Kind, c.ID, p.Conceal(err.Error()))
		}
	}
	return nil
}

// Conceal returns text with the values of a YAML file's placeholders taken out.
func (p *Program) Conceal(text string) string {
	if p.Source == nil {
		return text
	}
	return flux.Conceal(text, p.Source.Values)
}

func (p *Program) find(ctx context.Context, target string) error {
	const kinds = "a topology is a .yaml file, a Go package's folder or a built program"
	info, err := os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist; %s", target, kinds)
	case err != nil:
		return err
	case isYAML(target) && !info.IsDir():
		return p.findYAML(target)
	case p.filter != "":
		return errors.New("--filter is for YAML files; give a Go program config with -c, or arguments after --")
	case info.IsDir():
		return p.findPackage(ctx, target)
	case filepath.Ext(target) == ".go":
		return fmt.Errorf("%s is one file of a Go package; give its folder, %s", target, filepath.Dir(target))
	case info.Mode().IsRegular() && info.Mode()&0o111 != 0:
		p.Executable, err = filepath.Abs(target)
		return err
	}
	return fmt.Errorf("cannot run %s; %s", target, kinds)
}

func isYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

func (p *Program) findYAML(file string) error {
	if len(p.Args) > 0 {
		return errors.New("arguments after -- are for Go programs; give a YAML file values with -c or --filter")
	}
	source, err := flux.NewSource(file, p.filter, os.LookupEnv)
	if err != nil {
		return err
	}
	p.Source = &source
	p.Executable, err = os.Executable()
	return err
}

func (p *Program) findPackage(ctx context.Context, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".go" }) {
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return isYAML(e.Name()) }); i >= 0 {
			return fmt.Errorf("%s holds no Go files; did you mean %s?", dir, filepath.Join(dir, entries[i].Name()))
		}
		return fmt.Errorf("%s holds no Go files", dir)
	}
	p.pkg = dir
	if p.scratch, err = os.MkdirTemp("", "gale-build-"); err != nil {
		return err
	}
	p.Executable, err = p.compile(ctx, ThisPlatform)
	return err
}
