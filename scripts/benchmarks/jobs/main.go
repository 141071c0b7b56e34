// Jobs is the benchmark's Go contestants: gale topologies, written against the public API, and plain loops.
package main

import (
	"flag"
	"log"
	"os"
	"strings"

	"github.com/gale/gale/exec/topology"
)

var (
	job      = flag.String("job", "wordcount", "recovery, wordcount-exact, failures, windows, state, state-sum, keys-OPERATOR, nexmark, wordcount, chain, or one of those two as a plain loop: wordcount-loop, chain-loop")
	corpus   = flag.String("corpus", "", "the file of lines, or of Nexmark's query")
	out      = flag.String("out", "", "the folder for results")
	warm     = flag.Int("warm", 1, "seconds before measuring")
	measure  = flag.Int("measure", 10, "seconds to measure")
	rate     = flag.Int64("rate", 0, "lines a second; 0 is as many as the topology takes, and -1 is none")
	tasks    = flag.Int("tasks", 2, "the parallelism of split and of count")
	grouping = flag.String("grouping", "", "the grouping into count, or along the chain")
	python   = flag.String("python", "python3", "the interpreter for -script")
	script   = flag.String("script", "", "a Python script to take the place of split")
	keys     = flag.Int64("keys", 0, "how many keys a job with large state has, or events Nexmark")
	held     = flag.Int("held", 0, "how many lines a further bolt keeps in flight")
)

func main() {
	flag.Parse()
	go profileIfAsked()
	var err error
	switch *job {
	case "wordcount":
		topology.Main(wordCount())
	case "wordcount-exact":
		topology.Main(exactWordCount())
	case "failures":
		topology.Main(failingWordCount())
	case "windows":
		var t *topology.Topology
		if t, err = slidingWindows(); err == nil {
			topology.Main(t)
		}
	case "state", "state-sum":
		topology.Main(largeState(*job == "state-sum"))
	case "keys-count", "keys-window", "keys-join", "keys-dedupe":
		var t *topology.Topology
		if t, err = manyKeys(*job); err == nil {
			topology.Main(t)
		}
	case "nexmark":
		var t *topology.Topology
		if t, err = nexmark(*corpus); err == nil {
			topology.Main(t)
		}
	case "recovery":
		topology.Main(recovery())
	case "chain":
		topology.Main(chain())
	case "wordcount-loop":
		err = wordCountLoop()
	case "chain-loop":
		err = chainLoop()
	default:
		log.Fatalf("there is no job %q", *job)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func readCorpus() ([]string, error) {
	text, err := os.ReadFile(*corpus)
	return strings.Split(strings.TrimSpace(string(text)), "\n"), err
}
