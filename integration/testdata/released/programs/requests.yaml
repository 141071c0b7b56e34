# A function that scripts gather, and records that are posted.
name: requests
spouts:
  - {id: calls, type: drpc, with: {function: shout}}
  - {id: python-calls, type: drpc, with: {function: python}}
  - {id: node-calls, type: drpc, with: {function: node}}
  - {id: in, type: http}
bolts:
  - {id: loud, type: map, with: {fields: {size: len(args), text: upper(args)}}}
  - {id: answer, type: reply, with: {field: text}}
  - {id: python-words, type: split}
  - {id: node-words, type: split}
  - {id: python, command: [python3, script.py, gather], outputs: [n], completes: true}
  - {id: node, command: [node, script.js, gather], outputs: [n], completes: true}
  - {id: python-answer, type: reply}
  - {id: node-answer, type: reply}
  - {id: posted, type: parse, with: {format: json, fields: [id, page]}}
  - {id: posted-out, type: file, with: {path: out/posted.jsonl}}
streams:
  - {from: calls, to: loud}
  - {from: loud, to: answer}
  - {from: python-calls, to: python-words}
  - {from: node-calls, to: node-words}
  - {from: python-words, to: python}
  - {from: node-words, to: node}
  - {from: python, to: python-answer}
  - {from: node, to: node-answer}
  - {from: in, to: posted}
  - {from: posted, to: posted-out}
