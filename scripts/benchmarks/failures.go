//go:build linux

package main

import (
	"fmt"
	"path/filepath"
	"slices"
)

// badEvery makes 1% of the lines fail.
const badEvery = 100

// failureComparisons holds each kind of split, with bad lines, against itself with none.
// Under the acker the last replays come after the measured time, so only the CPU for a line counts them all.
func failureComparisons() (all []comparison) {
	for _, language := range []struct{ name, interpreter, script string }{
		{"Go", "", ""},
		{"Python", "python3", "python/split_failing.py"},
		{"JavaScript", "node", "javascript/split_failing.js"},
	} {
		var flags []string
		if language.script != "" {
			path, _ := filepath.Abs(filepath.Join("scripts/benchmarks", language.script)) // with no working directory, the round is void
			flags = []string{"-python", language.interpreter, "-script", path}
		}
		for _, mode := range [][]string{{"exactly once"}, {"with state", "-with-state"}, {"acked", "-acked"}} {
			name, flags := language.name+" "+mode[0], slices.Concat(flags, mode[1:])
			clean := local(name, job{name: "failures", flags: flags}, "--data-dir", "data")
			failing := local(name+", 1% failing", job{name: "failures", flags: append(flags, "-bad-every", fmt.Sprint(badEvery)), badEvery: badEvery}, "--data-dir", "data")
			all = append(all, comparison{figure: rate, ours: failing, against: clean, least: 0.5}, comparison{figure: cpu, ours: failing, against: clean, most: 2})
		}
	}
	return all
}
