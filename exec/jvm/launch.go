package jvm

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/jvm/java"
	"github.com/gale/gale/exec/topology"
)

// Storm's keys for a worker's JVM.
const (
	keyHeap, keyMostHeap = "worker.heap.memory.mb", "topology.worker.max.heap.size.mb"
	keyEnvironment       = "topology.environment"
	defaultHeap          = 768
	// Up to smallHeap, the pauses of the collector that costs least are short enough.
	smallHeap = 1024
	// firstPort is what Storm's first worker on a node has. Components use the number only to tell workers apart.
	firstPort = 6700
)

var optionKeys = []string{"worker.childopts", "topology.worker.childopts", "worker.gc.childopts", "topology.worker.gc.childopts"}

// tunesMemory finds an option, or a file of them, that may choose a collector or a larger heap. A JVM that is given two collectors does not start.
var tunesMemory = regexp.MustCompile(`-Xmx|-XX:\S*(GC|G1|Heap|RAM|Flags=|OptionsFile)|(?m:^@)|JAVA_OPTIONS=.*@`)

// optionsOf returns a JVM's options. Storm's keys come last, so that an -Xmx among them holds.
func optionsOf(config conf.Config, name string, worker int) []string {
	heap, _ := config.Float(keyHeap, 0) // Storm's client has checked both
	most, _ := config.Float(keyMostHeap, 0)
	size := fmt.Sprint(int(cmp.Or(heap, most, defaultHeap)))
	port := fmt.Sprint(firstPort + worker)
	filled := strings.NewReplacer("%HEAP-MEM%", size, "%ID%", port, "%WORKER-PORT%", port, "%WORKER-ID%", fmt.Sprint(worker), "%TOPOLOGY-ID%", name)
	options := []string{"-Xmx" + size + "m", "-XX:+ExitOnOutOfMemoryError"}
	for _, key := range optionKeys {
		switch value := config[key].(type) {
		case string:
			options = append(options, strings.Fields(filled.Replace(value))...)
		case []any:
			for _, option := range value {
				options = append(options, filled.Replace(fmt.Sprint(option)))
			}
		}
	}
	if cmp.Or(heap, most, defaultHeap) <= smallHeap && !tunesMemory.MatchString(strings.Join(slices.Concat(options[2:], environmentOf(config)), "\n")) {
		// What a topology keeps would otherwise be copied in each of its first seven collections, which makes them ten times as long.
		options = append(options, "-XX:+UseParallelGC", "-XX:InitialTenuringThreshold=1", "-XX:MaxTenuringThreshold=1")
	}
	return options
}

func environmentOf(config conf.Config) []string {
	env := os.Environ()
	added, _ := config[keyEnvironment].(map[string]any)
	for name, value := range added {
		env = append(env, fmt.Sprint(name, "=", value))
	}
	return env
}

// launch is the first that a JVM is told.
type launch struct {
	Topology string           `json:"topology"`
	Config   conf.Config      `json:"config"`
	Tasks    map[string][]int `json:"tasks"`
	// Streams has those that Java has not declared too. Shown names those that a component outside the JVM reads.
	Streams   map[string][]conf.Stream `json:"streams"`
	Shown     map[string][]string      `json:"shown"`
	Port      int                      `json:"port"`
	Resources string                   `json:"resources"`
	Pids      string                   `json:"pids"`
}

func (h *host) launchIn(scratch string, task *topology.Task) (launch, error) {
	t := task.Topology()
	l := launch{Topology: filepath.Join(h.folder, java.TopologyFile), Tasks: map[string][]int{}, Streams: map[string][]conf.Stream{}, Shown: map[string][]string{},
		Port: firstPort + task.Worker(), Resources: filepath.Join(scratch, "resources"), Pids: filepath.Join(scratch, "pids")}
	l.Config = h.Config.With(t.Config).With(conf.Config{"topology.name": t.Name, "storm.id": t.Name})
	for _, c := range t.Components {
		l.Tasks[c.ID], l.Streams[c.ID] = task.TasksOf(c.ID), c.Streams
		for _, in := range c.Inputs {
			if h.Component(c.ID) == nil {
				l.Shown[in.From] = append(l.Shown[in.From], in.Stream)
			}
		}
	}
	return l, errors.Join(os.Mkdir(l.Pids, 0o700), os.Mkdir(l.Resources, 0o700), unpackResources(h.jars()[len(h.Jars)-1], l.Resources))
}

func (h *host) jars() (paths []string) {
	for _, jar := range h.Jars {
		paths = append(paths, filepath.Join(h.folder, jar))
	}
	return paths
}

// unpackResources copies out the folder in which shell components run, if the jar has one.
func unpackResources(jar, to string) error {
	archive, err := zip.OpenReader(jar)
	if err != nil {
		return err
	}
	defer archive.Close()
	resources, err := fs.Sub(archive, "resources")
	if _, absent := fs.Stat(archive, "resources"); err != nil || absent != nil {
		return err
	}
	return os.CopyFS(to, resources)
}

// logLevels lacks DEBUG and TRACE, which the worker's log would drop. A JVM prints those only when asked to, and they keep their word.
var logLevels = map[string]slog.Level{"INFO": slog.LevelInfo, "WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError}

func parseLogLine(line string) (slog.Level, string) {
	first, rest, _ := strings.Cut(line, " ")
	if level, found := logLevels[first]; found {
		return level, rest
	}
	return slog.LevelInfo, line
}
