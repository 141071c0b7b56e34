package builtin

import (
	"os"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
)

// describe loads text as t.yaml.
func describe(t *testing.T, text string) (conf.Topology, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("t.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	topology, err := Load(conf.Source{File: "t.yaml"})
	if err != nil {
		return conf.Topology{}, err
	}
	return topology.Describe()
}

func TestEveryBuiltInCanBeMoved(t *testing.T) {
	described, err := describe(t, `
spouts:
  - {id: lines, type: file, with: {paths: in.log}}
  - {id: kafka, type: kafka, with: {brokers: "k:1", topics: t}}
  - {id: redis, type: redis, with: {url: "redis://r", streams: s}}
  - {id: hbase, type: hbase, with: {zookeeper: "z:1", table: t, shards: 2}}
  - {id: posted, type: http}
  - {id: knobs, type: knobs, with: {defaults: {a: 1}}}
  - {id: watched, type: watched-file, with: {path: a.csv, key: a, fields: b}}
  - {id: table, type: sql-table, with: {url: "postgres://db/x", table: t, key: a, fields: b}}
  - {id: calls, type: drpc, with: {function: f}}
  - {id: changes, type: postgres-cdc, with: {url: "postgres://db/x", table: t, fields: a}}
  - {id: messages, type: syslog, with: {listen: 5514}}
bolts:
  - {id: query, type: query, with: {sql: select line from lines}}
  - {id: split, type: split}
  - {id: parse, type: parse, with: {format: combined}}
  - {id: filter, type: filter, with: {where: offset > 0}}
  - {id: map, type: map, with: {fields: {n: len(line)}}}
  - {id: print, type: print}
  - {id: reply, type: reply}
  - {id: lookup, type: lookup, with: {key: host, fields: b}}
  - {id: file, type: file, with: {path: out.jsonl}}
  - {id: sql, type: sql, with: {url: "sqlite:out.db", table: t}}
  - {id: sql-lookup, type: sql-lookup, with: {url: "postgres://db/x", table: t, key: host, fields: zone}}
  - {id: to-kafka, type: kafka, with: {brokers: "k:1", topic: t}}
  - {id: to-redis, type: redis, with: {url: "redis://r", command: set, key: file}}
  - {id: redis-lookup, type: redis-lookup, with: {url: "redis://r", key: file, fields: owner}}
  - {id: to-hbase, type: hbase, with: {zookeeper: "z:1", table: t, key: file}}
  - {id: to-http, type: http, with: {url: "http://h"}}
  - {id: count, type: count}
  - {id: aggregate, type: aggregate, with: {fields: {n: count()}}}
  - {id: window, type: window, with: {size: 1s, time: arrival, fields: {n: count()}}}
  - {id: top, type: top, with: {field: n}}
  - {id: join, type: join, with: {size: 1s, time: arrival, key: file}}
  - {id: json, type: parse, with: {format: json, fields: a}}
  - {id: flatten, type: flatten, with: {field: a}}
  - {id: dedupe, type: dedupe, with: {by: line}}
  - {id: sequence, type: sequence, with: {time: arrival, within: 1m, steps: [{where: offset > 0}]}}
streams:
  - {from: lines, to: dedupe}
  - {from: lines, to: sequence}
  - {from: json, to: flatten}
  - {from: lines, to: json}
  - {from: calls, to: reply}
  - {from: lines, to: lookup}
  - {from: table, to: lookup}
  - {from: lines, to: count}
  - {from: lines, to: aggregate}
  - {from: lines, to: window}
  - {from: window, to: top}
  - {from: lines, to: join}
  - {from: parse, to: join}
  - {from: lines, to: split}
  - {from: lines, to: parse}
  - {from: lines, to: print}
  - {from: lines, to: filter}
  - {from: lines, to: map}
  - {from: lines, to: file}
  - {from: lines, to: sql}
  - {from: kafka, to: to-kafka}
  - {from: hbase, to: to-http}
  - {from: redis, to: to-http}
  - {from: lines, to: to-redis}
  - {from: lines, to: redis-lookup}
  - {from: lines, to: to-hbase}
  - {from: lines, to: sql-lookup}
  - {from: lines, to: query}
`)
	if err != nil || len(described.Components) != len(types)+2 {
		t.Fatalf("got %d components for %d types: %v", len(described.Components), len(types), err)
	}
	for _, c := range described.Components {
		if !c.Stateless {
			t.Errorf("%s is not marked stateless", c.ID)
		}
	}
}

func TestMistakesInOptionsGetTheirLineAndCause(t *testing.T) {
	for bolt, want := range map[string]string{
		`type: file, with: {path: $DATA/out}`:                                                                  `t.yaml:3: bolt "b": only a shell expands the $DATA in $DATA/out; write ${ENV-DATA}`,
		`type: file, with: {path: ~/out}`:                                                                      `t.yaml:3: bolt "b": only a shell expands the ~ in ~/out`,
		`type: sql, with: {url: "sqlite:d", table: t, report: SELEC 1}`:                                        `t.yaml:3: bolt "b": the report is not valid SQL: near "SELEC"`,
		`type: sql, with: {url: "oracle://u:secret@db/x", table: t}`:                                           `t.yaml:3: bolt "b": url must start with sqlite:`,
		`type: parse, with: {format: regex, pattern: '(\d+)'}`:                                                 `t.yaml:3: bolt "b": the pattern has no named group`,
		`type: parse, with: {format: json}`:                                                                    `t.yaml:3: bolt "b": format json needs the option fields`,
		`type: parse, with: {format: csv, fields: [a], types: {a: itn}}`:                                       `t.yaml:3: bolt "b": there is no type "itn"`,
		`type: filter, with: {where: "lin == 1"}`:                                                              `the input has no field "lin"`,
		`type: kafka, with: {brokers: k, topic: t}`:                                                            `t.yaml:3: bolt "b": brokers must be a list of HOST:PORT`,
		`type: redis, with: {url: "redis://r", command: set, key: [lin]}`:                                      `"a" has no field "lin"`,
		`type: hbase, with: {zookeeper: z, table: t, key: file, shards: 2}`:                                    `time and shards go together`,
		`type: http, with: {url: "http://h", headers: {a: "b\r\nc: d"}}`:                                       `the header "a" has a character that HTTP forbids`,
		`type: flatten, with: {field: offset}`:                                                                 `"offset" is of type int, and not a list`,
		`type: dedupe, with: {by: line, time: offset, lag: 0s}`:                                                `it needs within`,
		`type: dedupe, with: {within: 5}`:                                                                      `the within "5" is not a time with its unit`,
		`type: window, with: {size: 1d, time: arrival, timezone: Paris, fields: {n: count()}}`:                 `name one such as Europe/Paris`,
		`type: window, with: {size: 1mo, slide: 1d, time: arrival, fields: {n: count()}}`:                      `both are months`,
		`type: window, with: {size: 90m, timezone: CET, time: arrival, fields: {n: count()}}`:                  `the slide must divide an hour`,
		`type: window, with: {size: 1h, time: arrival, fields: {n: count() where lin > 1}}`:                    `the input has no field "lin"`,
		`type: sequence, with: {time: arrival, within: 1m, steps: [{wher: offset > 0}]}`:                       `did you mean "where"?`,
		`type: sequence, with: {time: arrival, within: 1m, steps: [{where: offset > 0, absent: true}]}`:        `step 1 is absent`,
		`type: sequence, with: {time: arrival, within: 1m, steps: [{where: offset > 0}], fields: {l: a.line}}`: `"l" must name a step`,
		`type: parse, with: {format: avro}`:                                                                    `t.yaml:3: bolt "b": format avro needs a schema, a registry, or both`,
		`type: parse, with: {format: avro, schema: ../a.avsc}`:                                                 `must be within the topology file's folder`,
		`type: parse, with: {format: protobuf, schema: a.proto}`:                                               `there is no file a.proto`,
		`type: parse, with: {format: avro, registry: "http://r"}`:                                              `name the fields to emit`,
		`type: parse, with: {format: avro, registry: "r:8081", fields: a}`:                                     `registry must be a URL`,
		`type: kafka, with: {brokers: "k:1", topic: t, schema: a.avsc}`:                                        `schema needs the format avro or protobuf`,
		`type: sqll`:                        `t.yaml:3: unknown type "sqll"; did you mean "sql"?`,
		`type: file`:                        `t.yaml:3: bolt "b" needs the option path`,
		`type: file, with: {pth: x}`:        `t.yaml:3: unknown file option "pth"; did you mean "path"?`,
		`type: file, with: {path: out.log}`: `t.yaml:3: bolt "b" writes out.log, which "a" would read back`,
		`type: split, with: {field: Line}`:  `t.yaml:3: bolt "b": "a" has no field "Line"`,
	} {
		_, err := describe(t, "spouts: [{id: a, type: file, with: {paths: '*.log'}}]\nstreams: [{from: a, to: b}]\nbolts: [{id: b, "+bolt+"}]\n")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", bolt, err, want)
		}
	}
}

func TestACycleHasItsFieldsHoweverItIsListed(t *testing.T) {
	bolts := []string{
		`{id: less, type: map, with: {fields: {n: n - 1}}}`,
		`{id: more, type: filter, with: {where: n > 0}}`,
		`{id: after, type: filter, with: {where: "true"}}`,
		`{id: start, type: map, with: {fields: {n: int(args)}}}`,
	}
	for range bolts {
		bolts = append(bolts[1:], bolts[0])
		described, err := describe(t, `
spouts: [{id: calls, type: drpc, with: {function: down}}]
bolts: [`+strings.Join(bolts, ", ")+`]
streams: [{from: more, to: less}, {from: less, to: more}, {from: start, to: less}, {from: calls, to: start}, {from: more, to: after}]`)
		if err != nil {
			t.Fatalf("beginning with %s: %v", bolts[0], err)
		} else if fields := described.Component("after").Stream(conf.DefaultStream).Fields; len(fields) != 1 || fields[0] != "n" {
			t.Errorf("beginning with %s, the cycle emits %v", bolts[0], fields)
		}
	}
}

func TestTopRanksOneWindowBolt(t *testing.T) {
	_, err := describe(t, `
spouts: [{id: lines, type: file, with: {paths: in.log}}]
bolts:
  - {id: a, type: window, with: {size: 1s, time: arrival, fields: {n: count()}}}
  - {id: b, type: window, with: {size: 1s, time: arrival, fields: {n: count()}}}
  - {id: top, type: top, with: {field: n}}
streams: [{from: lines, to: a}, {from: lines, to: b}, {from: a, to: top}, {from: b, to: top}]`)
	if err == nil || !strings.Contains(err.Error(), "it takes one input") {
		t.Errorf("got %v", err)
	}
}
