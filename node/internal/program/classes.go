package program

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/conf/flux"
	"github.com/gale/gale/exec/jvm/java"
)

// uploadedClasses is where a YAML file's classes lie in its bundle. Being hidden, no file of the user's is uploaded there.
const uploadedClasses = ".classes"

// Submitted is what Storm's client has submitted, with the libraries that it needs.
type Submitted struct {
	Name, Jar, Config string
	Topology          []byte
	Libraries         []string
}

// clientKeys begin the keys that are about reaching Nimbus, or are random. They would make each submit differ.
var clientKeys = []string{"nimbus.", "drpc.port", "drpc.servers", "storm.zookeeper.topology.auth."}

// LoadSubmitted is Load for such a topology. It keeps a copy of the jar.
func LoadSubmitted(ctx context.Context, s Submitted, options Options) (*Program, error) {
	p := new(Program)
	if err := p.loadSubmitted(ctx, s, options); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Program) loadSubmitted(ctx context.Context, s Submitted, options Options) (err error) {
	if p.classes, err = os.MkdirTemp("", "gale-classes-"); err != nil {
		return err
	}
	d, jar := java.Description{Name: s.Name}, filepath.Join(p.classes, "topology.jar")
	p.folder, p.Source = p.classes, &conf.Source{File: filepath.Join(p.classes, java.TopologyFile)}
	if err := errors.Join(os.Link(s.Jar, jar), os.WriteFile(p.Source.File, s.Topology, 0o600), json.Unmarshal([]byte(s.Config), &d.Config), p.useGale()); err != nil {
		return err
	}
	maps.DeleteFunc(d.Config, func(key string, _ any) bool {
		return slices.ContainsFunc(clientKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	jars, _, err := classPath(s.Libraries, jar)
	if err == nil {
		err = p.layOut(ctx, d, jars, "gale.host.Describe")
	}
	if err != nil {
		return err
	}
	return p.describe(ctx, options)
}

// makeClasses makes the Java objects of a YAML file, as Flux does on a client.
func (p *Program) makeClasses(ctx context.Context, f *flux.File, libraries []string) error {
	jars, has, err := classPath(libraries)
	if err != nil {
		return err
	}
	classes, err := f.Classes(has)
	if err != nil {
		return err
	}
	text, err := json.Marshal(classes)
	if err != nil {
		return err
	}
	file := filepath.Join(p.classes, "file.json")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	defer os.Remove(file)
	if err := p.layOut(ctx, java.Description{}, jars, "gale.host.Flux", file); err != nil {
		return errors.New(p.Conceal(err.Error()))
	}
	return nil
}

// layOut completes the folder of classes: it links the jars there, and has a main class describe the components.
func (p *Program) layOut(ctx context.Context, d java.Description, jars []string, class string, args ...string) error {
	for i, jar := range jars {
		name := filepath.Base(jar)
		if filepath.Dir(jar) != p.classes {
			name = fmt.Sprintf("%03d-%s", i, name)
			if err := os.Symlink(jar, filepath.Join(p.classes, name)); err != nil {
				return err
			}
		}
		d.Jars = append(d.Jars, name)
	}
	var printed bytes.Buffer
	answer := filepath.Join(p.classes, java.DescriptionFile)
	describe := java.Program{Jars: jars, Options: []string{"-XX:TieredStopAtLevel=1"}, LogLevel: "error", Class: class,
		Args: append([]string{filepath.Join(p.classes, java.TopologyFile), answer}, args...)}
	if err := runJava(ctx, describe, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = &printed, &printed }); err != nil {
		return errors.New(strings.TrimSpace(fmt.Sprintf("%v\n%s", err, &printed)))
	}
	text, err := os.ReadFile(answer)
	if err := errors.Join(err, json.Unmarshal(text, &d)); err != nil {
		return err
	}
	text, err = json.Marshal(d)
	return errors.Join(err, os.WriteFile(answer, text, 0o600))
}
