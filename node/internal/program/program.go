// Package program turns what a user calls a topology (a YAML file, a streamparse topology, a Go package's
// folder or a built program) into a description and something that a node can run.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	// Libraries are the jars that have a YAML file's Java classes.
	Libraries []string
	// Environment chooses one of the envs in a streamparse project's config.json.
	Environment string
	// ForCluster leaves a YAML file's secrets to the cluster.
	ForCluster bool
	// Progress, when set, is told of steps that take long.
	Progress io.Writer
}

// Program is a valid topology that is ready to run on this machine. Close it when done.
type Program struct {
	// Topology has only the name that was asked for if Source needs the cluster's secrets.
	Topology conf.Topology
	// Executable is the worker program. For a file that names no other, it is gale itself.
	Executable string
	Args       []string
	// Source is set only for a YAML file or a streamparse topology.
	Source *conf.Source
	// Own means that Executable is the user's, and so must be uploaded.
	Own bool

	folder  string   // what is uploaded with Source
	private []string // files that are not
	pkg     string   // the Go package's folder, if it was built from one
	scratch string   // where builds go
	classes string   // the folder of its Java parts, if it has any
}

// Load builds target if need be, asks it for its description, applies options and validates the result.
func Load(ctx context.Context, target string, options Options) (*Program, error) {
	p := &Program{Args: options.Args}
	if err := p.load(ctx, target, options); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close removes what Load and Build made.
func (p *Program) Close() error { return errors.Join(os.RemoveAll(p.scratch), os.RemoveAll(p.classes)) }

func (p *Program) load(ctx context.Context, target string, options Options) error {
	if err := p.find(ctx, target, options); err != nil {
		return err
	}
	if p.Source.NeedsSecrets() {
		p.Topology.Name, p.Source.Config = options.Name, options.Config
		return nil
	}
	return p.describe(ctx, options)
}

func (p *Program) describe(ctx context.Context, options Options) (err error) {
	if p.Topology, err = control.Describe(ctx, p.Executable, p.Args, p.Source); err != nil {
		return err
	}
	p.Topology.Name = cmp.Or(options.Name, p.Topology.Name)
	p.Topology.Config = p.Topology.Config.With(options.Config)
	if err := cmp.Or(p.Topology.Validate(), p.Topology.CheckNeeds()); err != nil {
		return errors.New(p.Conceal(err.Error()))
	}
	return nil
}

// Conceal returns text with the sensitive values of a YAML file's placeholders taken out.
func (p *Program) Conceal(text string) string { return p.Source.Conceal(text) }

const kinds = "a topology is a .yaml file, a streamparse topologies/NAME.py, a jar and its main class, a Go package's folder or a built program"

func (p *Program) find(ctx context.Context, target string, options Options) error {
	info, err := os.Stat(target)
	switch isPython := filepath.Ext(target) == ".py"; {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist; %s", target, kinds)
	case err != nil:
		return err
	case options.Environment != "" && !isPython:
		return errors.New("--environment is for streamparse topologies")
	case isYAML(target) && !info.IsDir():
		return p.findYAML(ctx, target, options)
	case len(options.Libraries) > 0:
		return errors.New("--jars is for a jar, or a YAML file with Java classes")
	case options.Filter != "":
		return errors.New("--filter is for YAML files; give config with -c, or a Go program's arguments after --")
	case isPython && !info.IsDir():
		return p.findStreamparse(ctx, target, options)
	}
	return p.findProgram(ctx, target)
}

func (p *Program) findProgram(ctx context.Context, target string) error {
	p.Own = true
	switch info, err := os.Stat(target); {
	case err != nil:
		return err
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

func (p *Program) findYAML(ctx context.Context, file string, options Options) error {
	newSource := flux.NewSource
	if options.ForCluster {
		newSource = flux.NewClusterSource
	}
	source, err := newSource(file, options.Filter, os.LookupEnv)
	if err != nil {
		return err
	}
	if len(options.Libraries) > 0 {
		if p.classes, err = os.MkdirTemp("", "gale-classes-"); err != nil {
			return err
		}
		source.Classes = p.classes
	}
	f, err := flux.Read(source)
	if err != nil {
		return err
	}
	p.Source, p.folder, p.private = &source, filepath.Dir(file), []string{options.Filter}
	if p.classes != "" {
		if err := p.makeClasses(ctx, f, options.Libraries); err != nil {
			return err
		}
	}
	if !f.Program.IsSet() {
		return p.useGale()
	}
	target := f.Program.Text()
	if !filepath.IsAbs(target) {
		target = filepath.Join(p.folder, target)
	}
	if err := p.findProgram(ctx, target); err != nil {
		f.Program.Errorf("program: %v", err)
	}
	p.private = append(p.private, p.Executable) // which is uploaded by itself
	return f.Err()
}

func (p *Program) useGale() (err error) {
	if len(p.Args) > 0 {
		return errors.New("arguments after -- are for Go programs; give a YAML file values with -c or --filter")
	}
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
