package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func expectWordCounts(t *testing.T, output string) {
	t.Helper()
	got := map[string]int{}
	for _, total := range printedTuples[struct {
		Word  string
		Count int
	}](t, output) {
		got[total.Word] = max(got[total.Word], total.Count)
	}
	want := map[string]int{"the": 15, "wind": 6}
	for _, word := range strings.Fields("rose in night rain came with by morning gale had gone") {
		want[word] = 3
	}
	if !maps.Equal(got, want) {
		t.Errorf("the counts are %v, want %v", got, want)
	}
}

var exampleLanguages = []string{"python", "javascript"}

func TestMultilangWordCountsRunLocally(t *testing.T) {
	t.Parallel()
	for _, language := range exampleLanguages {
		r := runGale(t, nil, "run", "../examples/"+language+"/topology.yaml")
		if expectWordCounts(t, r.ok()); strings.Contains(r.stderr, "level=") {
			t.Errorf("a clean run logged:\n%s", r.stderr)
		}
	}
}

func TestMultilangWordCountsRunOnThreeNodes(t *testing.T) {
	c := startCluster(t, 3)
	n := c.nodes[0]
	for _, language := range exampleLanguages {
		name, before := "wordcount-"+language, map[*node]string{}
		for _, each := range c.nodes {
			before[each] = workerLogs(each)
		}
		n.gale("submit", "../examples/"+language+"/topology.yaml").ok("Uploaded 4 files", "on 3 workers")
		awaitAcked(n, name, "lines", 9)
		awaitAcked(n, name, "print", 54) // each worker reports in its own time
		var printed string
		for _, each := range c.nodes {
			printed += strings.Replace(workerLogs(each), before[each], "", 1)
		}
		expectWordCounts(t, printed)
		n.gale("kill", name).ok("no tuple left in flight")
	}
	c.expectNothingRunning()
}

const probeTopology = `name: probe
config: {greeting: "grüß dich"}
spouts:
  - {id: source, command: [PROBE, spout], outputs: [text]}
bolts:
  - id: router
    command: [PROBE, bolt]
    outputs: {default: [text, from], chosen: [text, tasks], hello: [greeting, name, context]}
    config: {topology.tick.tuple.freq.secs: 0.1}
  - {id: all, type: print, parallelism: 2}
  - {id: direct, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt, parallelism: 2}
  - {id: hello, type: print}
streams:
  - {from: source, to: router, grouping: global}
  - {from: router, to: all, grouping: all}
  - {from: router, to: direct, grouping: {type: DIRECT, streamId: chosen}}
  - {from: router, to: hello, grouping: {type: FIELDS, args: [name], streamId: hello}}
`

const probeContext = `{"componentid":"router",` +
	`"source->stream->fields":{"source":{"default":["text"]}},` +
	`"source->stream->grouping":{"source":{"default":{"fields":[],"type":"FIELDS"}}},` +
	`"stream->outputfields":{"chosen":["text","tasks"],"default":["text","from"],"hello":["greeting","name","context"]},` +
	`"stream->target->grouping":{"chosen":{"direct":{"type":"DIRECT"}},"default":{"all":{"type":"ALL"}},` +
	`"hello":{"hello":{"fields":["name"],"type":"FIELDS"}}},"streams":["default","chosen","hello"],` +
	`"task->component":{"1":"all","2":"all","3":"direct","4":"direct","5":"hello","6":"router","7":"source","8":"__acker"},"taskid":6}`

func TestMultilangProtocol(t *testing.T) {
	for _, probe := range []string{"python3, probe.py", "node, probe.js"} {
		t.Run(probe, func(t *testing.T) {
			t.Parallel()
			f := scriptFolder(t, strings.ReplaceAll(probeTopology, "PROBE", probe))
			r := f.gale("run")
			var texts, hellos []string
			for _, tuple := range printedTuples[map[string]any](t, r.ok()) {
				if tuple["context"] == nil {
					texts = append(texts, fmt.Sprint(tuple["text"], " from ", tuple["from"]))
					continue
				}
				context, err := json.Marshal(tuple["context"])
				check(t, err)
				hellos = append(hellos, fmt.Sprint(tuple["greeting"], " ", tuple["name"], " ", strings.ReplaceAll(string(context), `\u003e`, ">")))
			}
			if want := []string{"grüß dich probe " + probeContext}; !slices.Equal(hellos, want) {
				t.Errorf("the handshake gave\n%s, want\n%s", hellos, want)
			}
			slices.Sort(texts)
			if want := []string{`"0" from source`, `replay from source`, `{"n": [7]} from source`}; len(texts) != 6 || !slices.Equal(slices.Compact(texts), want) {
				t.Errorf("the two tasks got %q", texts)
			}
			expectText(t, r.stderr, "msg=activated", "level=WARN msg=deactivated", `"failed 0"`, `"acked 0"`, `"acked '0'"`, `"acked {'n': [7]}"`,
				"The last error of router: zero is unwelcome", "router: period=0.1")
			if strings.Count(r.stderr, "[1,2]}\" component=direct task=4") != 3 || strings.Contains(r.stderr, "task=3") {
				t.Errorf("task 4 alone should get three tuples, each with the ids of tasks 1 and 2:\n%s", r.stderr)
			}
			f.gale("run", "-c", "broken=true").fails(`component "source"`, "cannot initialize")
		})
	}
}

func TestAScriptsOwnAdapterIsUsed(t *testing.T) {
	t.Parallel()
	for script, adapter := range map[string][2]string{
		"python3, probe.py": {"storm.py", "raise SystemExit('my own adapter')"},
		"node, probe.js":    {"storm.js", "throw new Error('my own adapter')"},
	} {
		f := scriptFolder(t, strings.ReplaceAll(probeTopology, "PROBE", script))
		writeFile(t, f.path(adapter[0]), adapter[1])
		f.gale("run").fails("cannot open", "my own adapter")
	}
}

const pystormTopology = `config: {count: 300}
spouts:
  - {id: numbers, command: [python3, with_pystorm.py, Numbers], outputs: [n]}
bolts:
  - {id: fragile, command: [python3, with_pystorm.py, Fragile], outputs: [n]}
  - {id: batches, command: [python3, with_pystorm.py, Batches], outputs: [by, batch], config: {topology.tick.tuple.freq.secs: 0.1}}
  - {id: tickless, command: [python3, with_pystorm.py, Tickless], outputs: [by, batch]}
  - {id: print, type: print}
streams:
  - {from: numbers, to: fragile}
  - {from: fragile, to: batches}
  - {from: fragile, to: tickless}
  - {from: batches, to: print}
  - {from: tickless, to: print}
`

func TestPystormRunsUnmodified(t *testing.T) {
	t.Parallel()
	f := scriptFolder(t, pystormTopology)
	f.env = append(f.env, pathWithPystorm(t))
	await, interrupt := f.watch()
	await("all are acked")
	output := interrupt()
	seen, largest := map[string]map[int]bool{"ticked": {}, "tickless": {}}, 0
	for _, tuple := range printedTuples[struct {
		By    string
		Batch []int
	}](t, output) {
		for _, n := range tuple.Batch {
			seen[tuple.By][n] = true
		}
		largest = max(largest, len(tuple.Batch))
	}
	if len(seen["ticked"]) != 300 || len(seen["tickless"]) != 300 || largest < 2 {
		t.Errorf("%d and %d of 300 numbers came, in batches of up to %d:\n%s", len(seen["ticked"]), len(seen["tickless"]), largest, output)
	}
	expectText(t, output, "a stray {print} from pystorm", "ValueError: one hundred is too many")
}
