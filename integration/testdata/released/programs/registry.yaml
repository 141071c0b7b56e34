# Components, a grouping and hooks that a Go program registers. The test builds it beside this file.
program: ./program
config: {topology.auto.task.hooks: [audit]}
workerHooks: [pool]
spouts:
  - {id: words, type: listed, with: {words: [a, bb, cc, a, bb, a]}}
bolts:
  - {id: count, type: tally, parallelism: 2, with: {least: 2}}
  - {id: count-out, type: file, with: {path: out/count.jsonl}}
  - {id: java, className: com.example.Tally}
  - {id: java-out, type: file, with: {path: out/java.jsonl}}
streams:
  - {from: words, to: count, grouping: {type: custom, customClass: by-length}}
  - {from: count, to: count-out}
  - {from: words, to: java}
  - {from: java, to: java-out}
