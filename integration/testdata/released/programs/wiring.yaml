# Every config key, grouping and key of a component, with includes and placeholders.
name: wiring
includes:
  - {file: sub/common.yaml, override: false}
  - {file: sub/override.yaml, resource: true, override: true}
config:
  topology.workers: 2
  topology.guarantee: at-least-once
  topology.state.cache.mb: 64
  topology.message.timeout.secs: 60
  topology.enable.message.timeouts: true
  topology.max.spout.pending: 100
  topology.tasks: 3
  topology.max.task.parallelism: 8
  topology.tick.tuple.freq.secs: 1
  topology.debug: false
  topology.max.laps: 100
  topology.cycle.memory.mb: 16
  topology.max.attempts: 3
  topology.startup.time.secs: 0
  topology.auto.task.hooks: [log]
  topology.component.cpu.pcore.percent: 1
  topology.component.resources.onheap.memory.mb: 1
  topology.subprocess.timeout.secs: 90
spouts:
  - {id: lines, type: file, on: every-node, with: {paths: in/words.txt}}
bolts:
  - {id: shuffled, type: map, with: {fields: {word: word}}, parallelism: 2, numTasks: 4, on: any}
  - {id: shuffled-out, type: file, with: {path: out/shuffled.jsonl}}
  - {id: near, type: map, with: {fields: {word: word}}, on: {zone: a}}
  - {id: near-out, type: file, with: {path: out/near.jsonl}}
  - {id: fused, type: map, with: {fields: {word: word}}}
  - {id: fused-out, type: file, with: {path: out/fused.jsonl}}
  - {id: keyed, type: map, with: {fields: {word: word}}, cpuLoad: 1, onHeapMemoryLoad: 1, offHeapMemoryLoad: 1}
  - {id: keyed-out, type: file, with: {path: out/keyed.jsonl}}
  - {id: spread, type: map, with: {fields: {word: word}}}
  - {id: spread-out, type: file, with: {path: out/spread.jsonl}}
  - {id: everywhere, type: map, with: {fields: {word: word}}, config: {topology.tasks: 2}}
  - {id: everywhere-out, type: file, with: {path: out/everywhere.jsonl}}
  - {id: first, type: map, with: {fields: {word: word}}}
  - {id: first-out, type: file, with: {path: out/first.jsonl}}
  - {id: overridden, type: map, with: {fields: {by: '"wiring"'}}}
  - {id: overridden-out, type: file, with: {path: out/overridden.jsonl}}
  - {id: filled, type: map, with: {fields: {text: '"${greeting} ${ENV-TOKEN} $${greeting}"', size: "${sizes[1]}"}}}
  - {id: filled-out, type: file, with: {path: out/filled.jsonl}}
  - {id: start, type: map, with: {fields: {n: len(line) % 4}}}
  - {id: less, type: map, with: {fields: {n: n - 1}}}
  - {id: less-out, type: file, with: {path: out/less.jsonl}}
  - {id: more, type: filter, with: {where: n > -2}}
streams:
  - {from: words, to: shuffled, grouping: shuffle}
  - {from: shuffled, to: shuffled-out}
  - {from: words, to: near, grouping: LOCAL_OR_SHUFFLE}
  - {from: near, to: near-out}
  - {from: words, to: fused, grouping: none}
  - {from: fused, to: fused-out}
  - {from: words, to: keyed, grouping: {type: fields, args: [word], streamId: default}}
  - {from: keyed, to: keyed-out}
  - {from: words, to: spread, grouping: {type: partial-key, args: [word]}}
  - {from: spread, to: spread-out}
  - {from: words, to: everywhere, grouping: all}
  - {from: everywhere, to: everywhere-out}
  - {from: words, to: first, grouping: global}
  - {from: first, to: first-out}
  - {from: lines, to: overridden}
  - {from: overridden, to: overridden-out}
  - {from: lines, to: filled}
  - {from: filled, to: filled-out}
  - {from: lines, to: start}
  - {from: start, to: less}
  - {from: more, to: less}
  - {from: less, to: less-out}
  - {from: less, to: more}
