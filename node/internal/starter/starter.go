// Package starter writes a new project: a small topology, with its test.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"text/template"

	"github.com/gale/gale/conf"
)

//go:embed templates
var templates embed.FS

// notASCII is what a topology's name may hold and a module's path may not.
var notASCII = regexp.MustCompile(`[^[:ascii:]]`)

// Language is what a project is written in, and the commands that run and test it from its folder.
type Language struct{ Name, Prepare, Topology, Test string }

// Languages has the default first.
var Languages = []Language{
	{Name: "go", Prepare: "go mod tidy", Topology: ".", Test: "go test"},
	{Name: "python", Topology: "topology.yaml", Test: "python3 -m unittest"},
	{Name: "yaml", Topology: "topology.yaml", Test: "sh test.sh"},
}

// Gale is how a Go project gets the module: at a Version, from a Source folder or, with neither, at its latest.
type Gale struct{ Version, Source string }

// Write fills a folder that is missing or has only hidden files, such as a new repository. The topology takes its name.
func Write(folder string, language Language, gale Gale) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	project := struct {
		Name, Module string
		Gale
	}{filepath.Base(folder), notASCII.ReplaceAllString(filepath.Base(folder), "x"), gale}
	if err := conf.ValidateName(project.Name); err != nil {
		return fmt.Errorf("the folder gives the topology its name: %w", err)
	}
	present, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range present {
		if !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s already holds %s; give a new or empty folder", folder, entry.Name())
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, t := range template.Must(template.ParseFS(templates, path.Join("templates", language.Name, "*"))).Templates() {
		file, err := os.OpenFile(filepath.Join(folder, strings.TrimSuffix(t.Name(), ".tmpl")), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		if err := errors.Join(t.Execute(file, project), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
