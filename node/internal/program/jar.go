package program

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
)

// IsJar reports whether a topology is given as a jar.
func IsJar(target string) bool { return strings.EqualFold(filepath.Ext(target), ".jar") }

// classPath returns Storm's libraries and those that were named, and then the jar. A name may be a folder of jars, or a glob.
func classPath(jar string, named []string) (jars []string, err error) {
	for _, name := range named {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			name = filepath.Join(name, "*.jar")
		}
		found, _ := filepath.Glob(name)
		if _, err := os.Stat(name); err == nil { // its name may only look like a pattern
			found = []string{name}
		} else if len(found) == 0 {
			return nil, fmt.Errorf("--jars names %s, and there is no such jar", name)
		}
		jars = append(jars, found...)
	}
	jars = append(jars, jar)
	hasStorm := false
	for i := range jars {
		archive, err := zip.OpenReader(jars[i])
		if err != nil {
			return nil, fmt.Errorf("%s is not a jar: %w", jars[i], err)
		}
		_, absent := fs.Stat(archive, "org/apache/storm/StormSubmitter.class")
		hasStorm = hasStorm || absent == nil
		if jars[i], err = filepath.Abs(jars[i]); errors.Join(err, archive.Close()) != nil {
			return nil, err
		}
	}
	if hasStorm {
		return jars, nil
	}
	for _, folder := range []string{"lib-worker", "lib"} {
		if home := os.Getenv("STORM_HOME"); home != "" {
			if client, _ := filepath.Glob(filepath.Join(home, folder, "storm-client*.jar")); len(client) > 0 {
				return classPath(jar, append([]string{filepath.Join(home, folder)}, named...))
			}
		}
	}
	return nil, errors.New("none of the jars has Storm's client library; set STORM_HOME to a Storm from 2.4 on, or name storm-client and its dependencies with --jars")
}

// Main is the main class of a jar.
type Main struct {
	Jar, Class string
	Args       []string
	// Libraries are those of --jars.
	Libraries []string
	// Config overrules Storm's own, as `storm jar -c` does.
	Config         conf.Config
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Run returns when the program has ended, or has been killed because ctx has.
func (m Main) Run(ctx context.Context) error {
	jars, err := classPath(m.Jar, m.Libraries)
	if err != nil {
		return err
	}
	var options []string
	for _, key := range slices.Sorted(maps.Keys(m.Config)) {
		value, _ := json.Marshal(m.Config[key]) // it came as JSON
		options = append(options, url.QueryEscape(key+"="+string(value)))
	}
	program := java.Program{Jars: jars, LogLevel: "info", Class: m.Class, Args: m.Args,
		Options: []string{"-Dstorm.jar=" + jars[len(jars)-1], "-Dstorm.options=" + strings.Join(options, ",")}}
	return runJava(ctx, program, func(cmd *exec.Cmd) { cmd.Stdin, cmd.Stdout, cmd.Stderr = m.Stdin, m.Stdout, m.Stderr })
}

func runJava(ctx context.Context, program java.Program, connect func(*exec.Cmd)) (err error) {
	if program.Scratch, err = os.MkdirTemp("", "gale-java-"); err != nil {
		return err
	}
	defer os.RemoveAll(program.Scratch)
	command, err := program.Command()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GALE_TOKEN=") })
	if connect(cmd); cmd.Run() != nil {
		return cmp.Or(ctx.Err(), program.Refusal(), fmt.Errorf("%s ended with %s", program.Class, cmd.ProcessState))
	}
	return nil
}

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
	err := p.layOut(ctx, s)
	if err == nil {
		err = p.describe(ctx, options)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// layOut makes the folder that is uploaded.
func (p *Program) layOut(ctx context.Context, s Submitted) (err error) {
	jars, err := classPath(s.Jar, s.Libraries)
	if err != nil {
		return err
	}
	if p.scratch, err = os.MkdirTemp("", "gale-jar-"); err != nil {
		return err
	}
	p.folder = filepath.Join(p.scratch, "upload")
	d, file, answer := java.Description{Name: s.Name}, filepath.Join(p.folder, java.TopologyFile), filepath.Join(p.scratch, "components.json")
	if err := errors.Join(os.Mkdir(p.folder, 0o700), os.WriteFile(file, s.Topology, 0o600), json.Unmarshal([]byte(s.Config), &d.Config)); err != nil {
		return err
	}
	maps.DeleteFunc(d.Config, func(key string, _ any) bool {
		return slices.ContainsFunc(clientKeys, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	for i, jar := range jars {
		name, place := fmt.Sprintf("%03d-%s", i, filepath.Base(jar)), os.Symlink
		if i == len(jars)-1 {
			name, place = "topology.jar", os.Link
		}
		if err := place(jar, filepath.Join(p.folder, name)); err != nil {
			return err
		}
		d.Jars = append(d.Jars, name)
	}
	var printed bytes.Buffer
	describe := java.Program{Jars: jars, Options: []string{"-XX:TieredStopAtLevel=1"}, LogLevel: "error", Class: "gale.host.Describe", Args: []string{file, answer}}
	if err := runJava(ctx, describe, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = &printed, &printed }); err != nil {
		return fmt.Errorf("%w\n%s", err, bytes.TrimSpace(printed.Bytes()))
	}
	components, err := os.ReadFile(answer)
	if err := errors.Join(err, json.Unmarshal(components, &d.Components)); err != nil {
		return err
	}
	generated, err := json.Marshal(d)
	p.Source = &conf.Source{File: file, Generated: string(generated)}
	return errors.Join(err, p.useGale())
}
