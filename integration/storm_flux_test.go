package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestFluxWithJavaClassesBesideBuiltIns(t *testing.T) {
	t.Parallel()
	r, folder := newResults(t), t.TempDir()
	n, jars := loneNode(t), jarsFlag(t, "storm-2.8")+","+sampleJar(t, "samples", "storm-2.4")
	file := func(name, text string) string {
		return writeFile(t, filepath.Join(folder, name, "t.yaml"), strings.ReplaceAll(text, "FOLDER", r.folder))
	}
	sales := writeFile(t, filepath.Join(r.folder, "sales.csv"), "key,amount\r\na,0.10\r\nb,2\r\na,0.25\r\nb,many\r\n")

	// State puts this one in transactions.
	totals := file("totals", `
name: totals
components: [{id: results, className: samples.Results, constructorArgs: [FOLDER]}]
spouts: [{id: lines, type: file, with: {paths: `+sales+`}}]
bolts:
  - {id: parse, type: parse, with: {format: csv, fields: [key, amount]}}
  - id: scale
    className: samples.Beans$Scale
    factory: by
    factoryArgs: [2]
    properties: [{name: prefix, value: 7}, {name: unit, value: MINUTES}]
    configMethods: [{name: emits, args: [[key, amount]]}]
    parallelism: 2
  - {id: sum, type: aggregate, with: {by: [key], fields: {total: sum(amount)}}}
  - {id: out, type: print}
  - {id: count, type: count, with: {by: [amount]}}
  - {id: note, className: samples.Beans$Note, constructorArgs: [{ref: results}, totals]}
streams: [{from: lines, to: parse}, {from: parse, to: scale}, {from: scale, to: sum}, {from: sum, to: out}, {from: scale, to: count}, {from: count, to: note}]`)
	n.gale("submit", totals, jars).ok()
	awaitLogged(n, `{"key":"7a","total":42.00`, `{"key":"7b","total":240`)
	r.has("totals", "0 count [amount, count] (BigDecimal:240 Long:1)")
	eventually(t, func() error { return expectIn(n.gale("rejected", "totals").ok(), "NumberFormatException") })
	n.gale("kill", "totals").ok()

	acked := `
name: acked
config: {topology.workers: 2, topology.state.checkpoint.interval.ms: 200}
components:
  - {id: results, className: samples.Results, constructorArgs: [FOLDER]}
  - {id: ten, className: org.apache.storm.topology.base.BaseWindowedBolt$Count, constructorArgs: [10]}
workerHooks: [{id: farewell, className: samples.Core$Farewell, constructorArgs: [{ref: results}]}]
spouts: [{id: numbers, className: samples.Numbers, constructorArgs: [{ref: results}, 70]}, {id: more, className: samples.Numbers, constructorArgs: [{ref: results}, 70]}]
bolts:
  - {id: same, type: filter, with: {where: n >= 0}}
  - {id: both, className: samples.Beans$Note, constructorArgs: [{ref: results}, both], parallelism: 3}
  - {id: parity, className: samples.Beans$Note, constructorArgs: [{ref: results}, parity], parallelism: 2}
  - {id: sums, className: samples.Windows$Sums, constructorArgs: [{ref: results}], configMethods: [{name: withTumblingWindow, args: [{ref: ten}]}]}
  - {id: keep, className: samples.Stateful$Keep, constructorArgs: [{ref: results}]}
streams:
  - {from: numbers, to: same}
  - {from: numbers, to: both, grouping: {type: FIELDS, args: [key]}}
  - {from: same, to: both, grouping: {type: FIELDS, args: [key]}}
  - {from: numbers, to: parity, grouping: {type: CUSTOM, customClass: {className: samples.Core$ByParity}}}
  - {from: more, to: sums, grouping: {type: GLOBAL}}
  - {from: same, to: keep}`
	n.gale("submit", file("acked", acked), jars).ok()
	r.has("acked", "numbers")
	r.are("sums", linesFor(7, func(n int) string { return fmt.Sprint(100*n + 45) })...)
	r.are("parity", linesFor(70, func(n int) string { return fmt.Sprintf("%d numbers [n, key] (Integer:%d String:k%d)", n%2, n, n%7) })...)
	var places []string
	for _, line := range r.lines("both") {
		places = append(places, line[len(line)-3:]+line[:1])
	}
	if places = slices.Compact(slices.Sorted(slices.Values(places))); len(places) != 7 || len(r.lines("both")) != 140 {
		t.Errorf("a key from Java and from a built-in must meet in one task; got %q", r.lines("both"))
	}
	n.gale("kill", "acked", "-w", "1").ok() // the last window holds its tuples
	r.has("closed", "worker")

	run := startTrialIn(t, nil, file("source", "config: {folder: FOLDER}\ntopologySource: {className: samples.Beans}"), jars)
	r.has("sourced", "0 sourced [n, key] (Integer:2 String:k2)")
	run.stop(0)

	mistaken := func(old, replacement string) result {
		return runGale(t, nil, "check", file("mistaken", strings.Replace(acked, old, replacement, 1)), jars)
	}
	mistaken(", 70]", ", seventy]").fails("t.yaml:8: the public constructor of samples.Numbers takes (Results, int), and not (Results, String)")
	mistaken("Windows$Sums", "Windows$Sum").fails("t.yaml:13: the class samples.Windows$Sum is in none of the jars")
	mistaken("[FOLDER]", "['${SECRET-DB}']").fails("t.yaml:5: ${SECRET-DB} cannot stand in constructorArgs")
	mistaken("type: filter, with: {where: n >= 0}", "type: count, with: {by: [key]}").fails(`t.yaml:13: bolt "sums" has Storm's windows or state`)
	runGale(t, nil, "check", totals).fails("t.yaml:3: samples.Results is a Java class, so name its jar with --jars")
}
