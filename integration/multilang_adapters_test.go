package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const scriptSpoutTopology = `name: script
spouts: [{id: source, command: [%s], outputs: [text]}]
bolts: [{id: print, type: print}]
streams: [{from: source, to: print}]
config: {topology.subprocess.timeout.secs: 3600}
`

type printedText struct{ Text string }

func TestAScriptThatHasFinishedIsNotAskedForMore(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"python3": "import storm\nclass Once(storm.Spout):\n def nextTuple(self):\n  storm.emit(['only'], id=1)\n  storm.finish()\nOnce().run()\n",
		"node":    "new (class extends require('./storm').Spout { nextTuple(done) { this.emit({tuple: ['only'], id: 1}); this.finish(); done(); } })().run();",
	} {
		f := newLocalFolder(t, fmt.Sprintf(scriptSpoutTopology, program+", script"))
		writeFile(t, f.path("script"), script)
		if got := printedTuples[printedText](t, f.gale("run").ok()); len(got) != 1 {
			t.Errorf("%s emitted its last tuple %d times", program, len(got))
		}
	}
}

func TestAnExceptionEndsAPythonChildThatHasThreads(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, fmt.Sprintf(scriptSpoutTopology, "python3, script"))
	writeFile(t, f.path("script"), `import os, storm, threading
class Threaded(storm.Spout):
    def nextTuple(self):
        if not os.path.exists("died"):
            open("died", "w").close()
            threading.Thread(target=threading.Event().wait).start()
            raise ValueError("the first start fails")
        storm.emit(["again"])
        storm.finish()
Threaded().run()
`)
	f.gale("run").ok("again")
}

func TestANodeChildReadsATupleWithMillionsOfEscapes(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, `name: large
config: {topology.subprocess.timeout.secs: 3600}
spouts: [{id: source, command: [python3, source], outputs: [text, number]}]
bolts: [{id: measure, command: [node, measure], outputs: [text]}, {id: print, type: print}]
streams: [{from: source, to: measure}, {from: measure, to: print}]
`)
	writeFile(t, f.path("source"), strings.Join([]string{
		"import storm", "class Source(storm.Spout):", " def nextTuple(self):",
		`  for text in ('', '\\', '\\" 12345678901234567890 NaN', '"' * 6_000_000): storm.emit([text, 2**60 + 1])`,
		"  storm.finish()", "Source().run()",
	}, "\n"))
	writeFile(t, f.path("measure"), `new (class extends require('./storm').BasicBolt {
		process({values}, done) { this.emit({tuple: [values[0].length + ' ' + values[1]]}); done(); } })().run();`)
	var wanted []printedText
	for _, length := range []int{0, 1, 27, 6_000_000} {
		wanted = append(wanted, printedText{fmt.Sprint(length, int64(1<<60+1))})
	}
	if got := printedTuples[printedText](t, f.gale("run").ok()); !slices.Equal(got, wanted) {
		t.Errorf("got %v", got)
	}
}
