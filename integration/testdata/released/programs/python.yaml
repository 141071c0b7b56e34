# The adapter's spout and bolts, under the acker.
config: {topology.guarantee: at-least-once}
spouts:
  - {id: source, command: [python, script.py, source], outputs: {default: [word], acked: [id]}, config: {words: [wind, once, never, rain]}}
bolts:
  - {id: acked, type: file, with: {path: out/acked.jsonl}}
  - {id: failures, type: map, with: {fields: {word: tuple.word, stream: stream, reason: reason, component: component, attempt: attempt,
      explained: cause != "" && id != nil}}}
  - {id: failures-out, type: file, with: {path: out/failures.jsonl}}
  - {id: judge, command: [python, script.py, judge], outputs: {default: [word, mood, values], chosen: [word]}, env: {MOOD: calm}, dir: ., stateless: true}
  - {id: judge-out, type: file, with: {path: out/judge.jsonl}}
  - {id: chosen, type: file, with: {path: out/chosen.jsonl}}
  - {id: refused, type: map, with: {fields: {word: tuple.word, given: cause contains "not this"}}}
  - {id: refused-out, type: file, with: {path: out/refused.jsonl}}
  - {id: ticked, command: [python, script.py, ticked], outputs: [word], config: {topology.tick.tuple.freq.secs: 0.05}}
  - {id: ticked-out, type: file, with: {path: out/ticked.jsonl}}
streams:
  - {from: source, to: acked, grouping: {streamId: acked}}
  - {from: source, to: failures, grouping: {streamId: failed}}
  - {from: failures, to: failures-out}
  - {from: source, to: judge}
  - {from: judge, to: judge-out}
  - {from: judge, to: chosen, grouping: {type: direct, streamId: chosen}}
  - {from: judge, to: refused, grouping: {streamId: rejected}}
  - {from: refused, to: refused-out}
  - {from: judge, to: ticked}
  - {from: ticked, to: ticked-out}
