package builtin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

const wordsAndMore = "spouts: [{id: a, className: org.apache.storm.testing.TestWordSpout}]\n"

func TestEveryFluxGroupingLoads(t *testing.T) {
	const partialKey = "type: CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping"
	for written, want := range map[string]string{
		"type: SHUFFLE": "shuffle []", "type: ALL": "all []", "type: GLOBAL": "global []", "type: NONE": "none []",
		"type: DIRECT": "direct []", "type: LOCAL_OR_SHUFFLE": "local-or-shuffle []", "type: FIELDS, args: [y]": "fields [y]",
		"type: FIELDS, args: []": "global []", partialKey + "}": "partial-key [x]", partialKey + ", constructorArgs: [[y]]}": "partial-key [y]",
	} {
		described, err := describe(t, `
spouts: [{id: a, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[run], [x, y]]}]
bolts: [{id: b, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}]
streams: [{from: a, to: b, grouping: {`+written+`}}]`)
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		if in := described.Component("b").Inputs[0]; fmt.Sprint(in.Grouping, " ", in.Fields) != want {
			t.Errorf("%s gave %+v, want %s", written, in, want)
		}
	}
}

func TestWhatCannotRunIsNamedWithItsNearest(t *testing.T) {
	const stream = "\nstreams: [{from: a, to: b}]"
	for text, want := range map[string]string{
		"bolts: [{id: b, className: org.apache.storm.jdbc.bolt.JdbcInsertBolt, constructorArgs: [1]}]": "t.yaml:2: " +
			"org.apache.storm.jdbc.bolt.JdbcInsertBolt is a Java class, so name its jar with --jars; without Java, the nearest built-in is `type: sql`",
		"bolts: [{id: b, className: com.example.logs.SplitSentence}]":                                        "`type: split`",
		"bolts: [{id: b, className: com.example.Magic}]":                                                     "without Java, no built-in is near it (there are: print",
		"components: [{id: c, className: org.apache.storm.hdfs.bolt.sync.Policy}]":                           "without Java, the nearest built-in is `type: file`",
		"workerHooks: [{id: h, className: com.example.Hook}]":                                                "t.yaml:2: there is no worker hook com.example.Hook",
		"bolts: [{id: b, command: [x], requirements: gone.txt}]" + stream:                                    "gone.txt: no such file",
		"bolts: [{id: b, type: print}]\nstreams: [{from: a, to: b, grouping: direct}]":                       "is not declared direct",
		"bolts: [{id: b, type: print}]\nstreams: [{from: a, to: b, grouping: {customClass: com.example.G}}]": "t.yaml:3: there is no grouping com.example.G",
	} {
		if _, err := describe(t, wordsAndMore+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got: %v\nwant: %s", text, err, want)
		}
	}
}

func TestRegisteredTypesAreCheckedLikeBuiltIns(t *testing.T) {
	r := NewRegistry()
	add := func(s Spec) (*topology.Component[word, wordCount], error) {
		_, err := s.With.Int("least", 0)
		return topology.AddFunc(s.Topology, s.ID, s.Parallelism, func(word, *topology.Out[wordCount]) error { return nil }).Key("word"), err
	}
	RegisterBolt(r, "myTally", add, "least")
	load := func(bolt string) (*topology.Topology, error) {
		return r.Load(conf.Source{File: "t.yaml", Generated: wordsAndMore + "streams: [{from: a, to: b}]\nbolts: [{id: b, parallelism: 2, " + bolt + "}]"})
	}
	loaded, err := load("type: myTally, with: {least: 2}")
	if err != nil {
		t.Fatal(err)
	}
	if described, _ := loaded.Describe(); described.Component("b").Inputs[0].Grouping != conf.Fields {
		t.Errorf("a keyed bolt's input is %+v", described.Component("b").Inputs)
	}
	for bolt, want := range map[string]string{
		"type: myTaly":                             `did you mean "myTally"?`,
		"type: myTally, with: {lest: 2}":           `did you mean "least"?`,
		"type: myTally, with: {least: few}":        `least is "few", but must be a whole number`,
		"className: myTally, constructorArgs: [1]": "takes no constructorArgs",
	} {
		if _, err := load(bolt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", bolt, err, want)
		}
	}
	RegisterBolt(r, "print", add)
	if _, err := load("type: print"); err == nil || !strings.Contains(err.Error(), `"print" needs a name of its own`) {
		t.Errorf("a name that is taken gave %v", err)
	}
}

func TestAScriptSaysThatItIsStatelessAndWhatItNeeds(t *testing.T) {
	described, err := describe(t, `
spouts: [{id: a, command: [run], outputs: [x], stateless: true, cpuLoad: -1}]
bolts:
  - {id: b, command: [run], stateless: true, cpuLoad: 50, onHeapMemoryLoad: 100, offHeapMemoryLoad: 28}
  - {id: c, command: [run], cpuLoad: 50, config: {topology.component.cpu.pcore.percent: 5}}
streams: [{from: a, to: b}, {from: a, to: c}]`)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(described.WithMemory())
	for _, c := range described.Components {
		got += fmt.Sprintf(" %v/%v", c.Config[conf.KeyCPU], c.Config[conf.KeyMemory])
	}
	if want := "[c] <nil>/<nil> 50/128 5/<nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := describe(t, "spouts: [{id: a, command: [run], cpuLoad: high}]"); err == nil || !strings.Contains(err.Error(), "cpuLoad must be a number") {
		t.Errorf("a word for a load gave %v", err)
	}
}
