package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// mixedFolder has a topology file whose program is the one in testdata/mixed.
func mixedFolder(t *testing.T, topology string) localFolder {
	return scriptFolder(t, fmt.Sprintf("program: %q\n", built(t, "mixed", "./testdata/mixed"))+topology)
}

// shownValue is what the bolt "show" emits.
type shownValue struct {
	Name, Value, Trail, Label string
	Task                      int
}

const valuesTopology = `spouts:
  - {id: go, className: com.example.Samples}
bolts:
  - {id: python, command: [python3, echo.py], outputs: &fields [name, value, trail], env: &plain {LC_ALL: C, PYTHONUTF8: 0}}
  - {id: node, command: [node, echo.js], outputs: *fields, env: *plain}
  - {id: pystorm, command: [python3, with_pystorm.py, Echo], outputs: *fields, env: *plain}
  - {id: show, type: show, parallelism: 16}
  - {id: print, type: print}
streams:
  - {from: go, to: python}
  - {from: python, to: pystorm}
  - {from: python, to: node}
  - {from: go, to: show, grouping: &key {args: [value]}}
  - {from: python, to: show, grouping: *key}
  - {from: pystorm, to: show, grouping: *key}
  - {from: node, to: show, grouping: *key}
  - {from: show, to: print}
`

func TestValuesCrossLanguagesExactlyAndKeysAgree(t *testing.T) {
	t.Parallel()
	f := mixedFolder(t, valuesTopology)
	f.env = append(f.env, pathWithPystorm(t))
	r := f.gale("run", "-c", "topology.max.attempts=2", "--data-dir", f.path("data"))
	expectText(t, r.stderr, "a stray line from Node")
	shown, original, tasks := printedTuples[shownValue](t, r.ok()), map[string]shownValue{}, map[int]bool{}
	ways := map[[2]string]bool{}
	for _, v := range shown {
		if ways[[2]string{v.Name, v.Trail}] = true; v.Trail == "" {
			original[v.Name], tasks[v.Task] = v, true
		}
	}
	// pystorm's own JSON library refuses to read NaN and to write an infinity, and nothing else is held up.
	causes := rejectedIn(t, f.path("data"))
	expectText(t, strings.Join(causes, "\n"), `"name":"nan"`, "JSONDecodeError")
	expectText(t, r.stderr, "Out of range float")
	if len(original) != 17 || len(causes) != 1 || len(ways) != 4*len(original)-2 || len(tasks) < 4 || original["one"].Task != original["whole"].Task {
		t.Fatalf("got %+v\n%s", shown, r.stderr)
	}
	for _, v := range shown {
		want := original[v.Name]
		if v.Trail == " float number" && v.Name == "whole" {
			want = original["one"] // JavaScript has one type for both
		}
		if v.Value != want.Value || v.Task != want.Task {
			t.Errorf("got %+v, want %+v", v, want)
		}
	}
	for name, trail := range map[string]string{"odd": "int bigint", "one": "int number", "nan": "float number", "bytes": "bytes Buffer", "latin": "str string"} {
		expectText(t, r.stdout, fmt.Sprintf(`"name":%q,"value":%q,"trail":" %s"`, name, original[name].Value, trail))
	}
}

const registeredTopology = `name: registered
config: {topology.auto.task.hooks: [announce]}
workerHooks: [{id: hook, className: announce}]
includes: [{file: "${ENV-INCLUDED}"}]
spouts:
  - {id: go, className: com.example.Samples}
bolts:
  - {id: python, command: [python3, echo.py], outputs: [name, value, trail]}
  - {id: show, type: show, parallelism: 3, with: {label: "${label}"}}
streams:
  - {from: go, to: python}
  - {from: python, to: show, grouping: {type: CUSTOM, customClass: {className: last}}}
`

func TestAFileUsesAGoProgramsComponentsGroupingsAndHooks(t *testing.T) {
	t.Parallel()
	f, n := mixedFolder(t, registeredTopology), loneNode(t)
	outside := writeFile(t, t.TempDir()+"/print.yaml", "bolts: [{id: print, type: print}]\nstreams: [{from: show, to: print}]\n")
	f.env = append(f.env, "INCLUDED="+outside, "GALE_DATA_DIR="+n.dir)
	filter := writeFile(t, f.path("dev.properties"), "label=filtered\n")
	expect := func(output string) {
		t.Helper()
		expectText(t, output, "the task hook is prepared", "the worker hook has started")
		if got := strings.Count(output, `"label":"filtered","task":2}`); got != 17 {
			t.Errorf("%d of 17 tuples went to the last task:\n%s", got, output)
		}
	}
	r := f.gale("run", "--filter", filter)
	expect(r.ok() + r.stderr)

	f.gale("submit", "--filter", filter).ok()
	awaitAcked(n, "registered", "go", 17)
	check(t, os.Remove(outside))
	expect(workerLogs(n))
	n.gale("rebalance", "registered", "-n", "2").ok()

	runGale(t, nil, "check", built(t, "mixed", "./testdata/mixed")).fails("name it under `program`")
}

func TestAGoTopologyHoldsAPythonBolt(t *testing.T) {
	t.Parallel()
	n := loneNode(t)
	n.gale("submit", built(t, "mixed", "./testdata/mixed"), "--", "wired").ok()
	awaitAcked(n, "wired", "samples", 17)
	awaitLogged(n, `{"loud":"ONE"}`, `{"loud":"NESTED"}`)
}

const stormsFlux = `name: "${name}"
includes:
  - resource: true
    file: "/logging.yaml"
    override: false
config:
  topology.workers: 1
  topology.worker.childopts: "-Xmx1g"
components:
  - {id: byWord, className: org.apache.storm.tuple.Fields, constructorArgs: [["loud"]]}
spouts:
  - {id: words, className: "org.apache.storm.testing.TestWordSpout", parallelism: 1}
bolts:
  - id: shout
    className: "org.apache.storm.flux.wrappers.bolts.FluxShellBolt"
    constructorArgs:
      - ["python", "shout.py"]
      - ["loud"]
  - {id: count, className: "org.apache.storm.testing.TestWordCounter", parallelism: 2}
streams:
  - {name: "words --> shout", from: words, to: shout, grouping: {type: LOCAL_OR_SHUFFLE}}
  - from: shout
    to: count
    grouping:
      type: CUSTOM
      customClass: {className: org.apache.storm.grouping.PartialKeyGrouping, constructorArgs: [{ref: byWord}]}
`

func TestAFluxFileRunsAsItIs(t *testing.T) {
	t.Parallel()
	f := scriptFolder(t, stormsFlux)
	script, err := os.ReadFile("testdata/mixed/shout.py")
	check(t, err)
	writeFile(t, f.path("resources/shout.py"), string(script))
	writeFile(t, f.path("logging.yaml"), `bolts: [{id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}]
streams: [{from: count, to: log, grouping: {type: NONE}}]`)
	await, interrupt := f.watch("--filter", writeFile(t, f.path("p.properties"), "name: from-storm"))
	await(`\"count\":2}" component=log`)
	output := interrupt()
	if expectText(t, output, "from-storm ran for"); !strings.ContainsAny(output[strings.Index(output, `\"word\":\"`)+11:][:1], "NMJGB") {
		t.Errorf("the words are not in capitals:\n%s", output)
	}
}
