# Flux's classes and their methods.
name: flux
config: {topology.acker.executors: 0}
components:
  - {id: key, className: org.apache.storm.tuple.Fields, constructorArgs: [[word]]}
spouts:
  - id: source
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[python3, script.py, source], [word]]
    configMethods:
      - {name: setNamedStream, args: [acked, [id]]}
      - {name: addComponentConfig, args: [words, [wind, rain, wind]]}
bolts:
  - {id: judge, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[python3, script.py, judge]],
      properties: [{name: env, value: {MOOD: wild}}],
      configMethods: [{name: setDefaultStream, args: [[word, mood, values]]}, {name: setNamedStream, args: [chosen, [word]]},
        {name: setEnv, args: [{OTHER: x}]}, {name: changeChildCWD, args: [true]}]}
  - {id: judge-out, type: file, with: {path: out/judge.jsonl}}
  - {id: chosen, type: file, with: {path: out/chosen.jsonl}}
  - {id: counter, className: org.apache.storm.testing.TestWordCounter}
  - {id: counter-out, type: file, with: {path: out/counter.jsonl}}
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}
streams:
  - {from: source, to: judge, grouping: {type: SHUFFLE}}
  - {from: judge, to: judge-out}
  - {from: judge, to: chosen, grouping: {type: DIRECT, streamId: chosen}}
  - {from: source, to: counter, grouping: {type: FIELDS, args: [word]}}
  - {from: counter, to: counter-out}
  - {from: counter, to: log, grouping: {type: CUSTOM, customClass: {className: org.apache.storm.grouping.PartialKeyGrouping, constructorArgs: [{ref: key}]}}}
