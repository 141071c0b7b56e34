# Word count in JavaScript. It prints each word's running total.
#
#   gale run examples/javascript/topology.yaml
#   gale submit examples/javascript/topology.yaml
name: wordcount-javascript

spouts:
  - id: lines
    command: [node, lines.js]
    outputs: [line]
    config: {rounds: 3}

bolts:
  - id: split
    command: [node, split.js]
    outputs: [word]
    stateless: true # so it may move to a new node
    parallelism: 2

  - id: count
    command: [node, count.js]
    outputs: [word, count]
    parallelism: 2

  - id: print
    type: print

streams:
  - {from: lines, to: split}
  - {from: split, to: count, grouping: {type: fields, args: [word]}}
  - {from: count, to: print}
