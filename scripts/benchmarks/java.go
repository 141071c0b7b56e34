//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

var (
	jarOne   = jarOnGale("jar on gale", 1)
	jarTwo   = jarOnGale("jar on two of gale's workers", 2)
	jarAt10k = jarOnGale("jar on gale at 10k/s", 2, "-Drate=10000")

	javaComparisons = []comparison{
		{figure: rate, ours: jarOne, against: stormOne, least: 3},
		{figure: rate, ours: jarTwo, against: stormTwo, least: 3},
		{figure: p50, ours: jarAt10k, against: stormAt10k},
		{figure: p99, ours: jarAt10k, against: stormAt10k, most: 1},
	}
)

// jarOnGale submits the classes of Storm's word count to a node, with none of Storm's tuning.
func jarOnGale(name string, workers int, properties ...string) *contestant {
	return &contestant{name: name, peer: "storm", run: func(b *bench, t *trial) (sample, error) {
		corpus, answer, err := b.input(wordCount)
		if err != nil {
			return sample{}, err
		}
		jar, classPath := filepath.Join(t.folder, "bench.jar"), filepath.SplitList(b.classPaths["storm"])
		if err := call(t.ctx, "jar", "cf", jar, "-C", classPath[0], "."); err != nil {
			return sample{}, err
		}
		libraries := slices.DeleteFunc(classPath[1:], func(path string) bool { return strings.Contains(path, "rocksdb") }) // only Nimbus needs it
		options := slices.Concat([]string{"-Djob=wordcount", "-Dcorpus=" + corpus, "-Dout=" + t.folder, fmt.Sprint("-Dwarm=", jvmWarmUp), fmt.Sprint("-Dmeasure=", b.seconds)}, properties, b.jvmOptions)
		n, err := b.startNode(t, 0, nil)
		if err == nil {
			_, err = n.gale("jar", "--jars", strings.Join(libraries, ","), "-c", fmt.Sprint("topology.workers=", workers),
				"-c", "topology.worker.childopts="+strings.Join(options, " "), jar, "StormPeer", "submit")
		}
		if err == nil {
			err = t.await(n.process, "tally-*.json", 2)
		}
		cpu := t.cpu()
		if err == nil {
			_, err = n.gale("kill", "bench")
		}
		if err != nil {
			return sample{}, err
		}
		s, tallies, err := t.judge(answer, cpu, t.folder)
		if err == nil && (tallies[0].Worker == tallies[1].Worker) != (workers == 1) {
			err = fmt.Errorf("the counting tasks were in the workers %d and %d", tallies[0].Worker, tallies[1].Worker)
		}
		return s, err
	}}
}
