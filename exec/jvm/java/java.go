// Package java starts JVMs that have gale's own classes, for a client and for a worker. Those are in host.jar, which scripts/java builds from src.
package java

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed host.jar
var hostJar []byte

// logging sends Storm's log to standard error, with each event's level first. StormSubmitter would print the config, with any passwords.
const logging = `<Configuration status="error" shutdownHook="disable">
<Appenders><Console name="out" target="SYSTEM_ERR"><PatternLayout pattern="%%level %%c{1.} [%%t] %%m%%n"/></Console></Appenders>
<Loggers><Logger name="org.apache.storm.StormSubmitter" level="warn"/><Logger name="org.apache.storm.utils.NimbusClient" level="warn"/>
<Logger name="org.apache.storm.validation" level="warn"/><Logger name="org.apache.storm.security.auth" level="warn"/>
<Root level="%s"><AppenderRef ref="out"/></Root></Loggers>
</Configuration>`

// Program is a main class to run.
type Program struct {
	// Scratch is a private folder for its files.
	Scratch string
	Jars    []string
	// Options are the JVM's, and LogLevel is log4j's.
	Options  []string
	LogLevel string
	Class    string
	Args     []string
}

// Command prepares the scratch folder, and returns the command line.
func (p Program) Command() ([]string, error) {
	java, err := find()
	if err != nil {
		return nil, err
	}
	host, log := filepath.Join(p.Scratch, "host.jar"), filepath.Join(p.Scratch, "log4j2.xml")
	// Gale's jar comes first, since two of its classes stand in for Storm's.
	path := strings.Join(append([]string{host}, p.Jars...), string(os.PathListSeparator))
	command := slices.Concat([]string{java, "-Dlog4j.configurationFile=" + log}, p.Options, []string{"-cp", path, "gale.host.Launch", p.refusalFile(), p.Class}, p.Args)
	return command, errors.Join(os.WriteFile(host, hostJar, 0o600), os.WriteFile(log, fmt.Appendf(nil, logging, p.LogLevel), 0o600))
}

func (p Program) refusalFile() string { return filepath.Join(p.Scratch, "refusal") }

// Refusal returns why a program that has ended could not run, or what it threw. It is nil if there was neither.
func (p Program) Refusal() error {
	if text, err := os.ReadFile(p.refusalFile()); err == nil {
		return errors.New(string(text))
	}
	return nil
}

func find() (string, error) {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		path, err := exec.LookPath(filepath.Join(home, "bin", "java"))
		if err != nil {
			return "", fmt.Errorf("a Java topology needs Java, and JAVA_HOME is %s, which has no bin/java", home)
		}
		return path, nil
	}
	path, err := exec.LookPath("java")
	if err != nil {
		return "", errors.New("a Java topology needs Java, and there is no java in the PATH; install it, or set JAVA_HOME")
	}
	return path, nil
}
