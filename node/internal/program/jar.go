package program

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// classPath returns Storm's libraries, those that were named and then the topology's own, and a test of whether they have a class.
// A name may be a folder of jars, or a glob.
func classPath(named []string, own ...string) (jars []string, has func(class string) bool, err error) {
	for _, name := range named {
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			name = filepath.Join(name, "*.jar")
		}
		found, _ := filepath.Glob(name)
		if _, err := os.Stat(name); err == nil { // its name may only look like a pattern
			found = []string{name}
		} else if len(found) == 0 {
			return nil, nil, fmt.Errorf("--jars names %s, and there is no such jar", name)
		}
		jars = append(jars, found...)
	}
	jars = append(jars, own...)
	files := map[string]bool{}
	for i := range jars {
		archive, err := zip.OpenReader(jars[i])
		if err != nil {
			return nil, nil, fmt.Errorf("%s is not a jar: %w", jars[i], err)
		}
		for _, file := range archive.File {
			files[file.Name] = true
		}
		if jars[i], err = filepath.Abs(jars[i]); errors.Join(err, archive.Close()) != nil {
			return nil, nil, err
		}
	}
	has = func(class string) bool { return files[strings.ReplaceAll(class, ".", "/")+".class"] }
	if has("org.apache.storm.StormSubmitter") {
		return jars, has, nil
	}
	for _, folder := range []string{"lib-worker", "lib"} {
		if home := os.Getenv("STORM_HOME"); home != "" {
			client, _ := filepath.Glob(filepath.Join(home, folder, "storm-client*.jar"))
			if folder = filepath.Join(home, folder); len(client) > 0 && !slices.Contains(named, folder) {
				return classPath(append([]string{folder}, named...), own...)
			}
		}
	}
	return nil, nil, errors.New("none of the jars has Storm's client library; set STORM_HOME to a Storm from 2.4 on, or name storm-client and its dependencies with --jars")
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
	jars, _, err := classPath(m.Libraries, m.Jar)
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
