package integration

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

const tallyTopology = `name: tally
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: tally, command: [%s], outputs: [line, count], parallelism: 2, state: {by: [line]}}
  - {id: print, type: print}
streams: [{from: lines, to: tally}, {from: tally, to: print}]
`

var tallies = []string{"python3, tally.py", "node, tally.js"}

func TestAChildsStateIsExactAcrossItsDeathAndAcrossRuns(t *testing.T) {
	t.Parallel()
	for _, command := range tallies {
		f := scriptFolder(t, fmt.Sprintf(tallyTopology, command))
		writeFile(t, f.path("in.txt"), "")
		for run := 1; run <= 2; run++ {
			appendTo(t, f.path("in.txt"), strings.Repeat("a\nb\n__proto__\n", 500))
			var got []string
			totals := map[string]int{}
			for _, total := range printedTuples[struct {
				Line  string
				Count int
			}](t, f.gale("run", "--data-dir", f.path("data")).ok()) {
				got, totals[total.Line] = append(got, total.Line), total.Count
			}
			if n := 500 * run; len(got) != 3 || !maps.Equal(totals, map[string]int{"a": n, "b": n, "__proto__": n}) {
				t.Errorf("%s, run %d: timers fired for %v, with the totals %v", command, run, got, totals)
			}
		}
	}
}

func TestStateThatWouldComeBackChangedIsNamed(t *testing.T) {
	t.Parallel()
	n := loneNode(t)
	for i, wanted := range []string{"state['seen'] has the key 1", "state.seen is a Date"} {
		f := scriptFolder(t, "")
		writeFile(t, f.file, strings.ReplaceAll(fmt.Sprintf(tallyTopology, tallies[i]), "${ENV-DIR}", f.dir))
		writeFile(t, f.path("in.txt"), "unstorable\n")
		n.gale("submit", f.file, "--name", fmt.Sprint("tally", i)).ok()
		awaitLogged(n, wanted)
	}
}
