# Scripts with managed state.
spouts:
  - {id: lines, type: file, with: {paths: in/orders.jsonl}}
bolts:
  - {id: orders, type: parse, with: {format: json, fields: [shop, at]}}
  - {id: python, command: [python3, script.py, tally], outputs: [shop, n, at], state: {by: [shop], expiry: 1h, time: at, lag: 5s}}
  - {id: python-out, type: file, with: {path: out/python.jsonl}}
  - {id: node, command: [node, script.js, tally], outputs: [shop, n, at], state: true}
  - {id: node-out, type: file, with: {path: out/node.jsonl}}
streams:
  - {from: lines, to: orders}
  - {from: orders, to: python}
  - {from: python, to: python-out}
  - {from: orders, to: node, grouping: {type: fields, args: [shop]}}
  - {from: node, to: node-out}
