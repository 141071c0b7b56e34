# Word count in Python. It prints each word's running total.
#
#   gale run examples/python/topology.yaml
#   gale submit examples/python/topology.yaml
name: wordcount-python

spouts:
  - id: lines
    command: [python3, lines.py]
    outputs: [line]
    config: {rounds: 3}

bolts:
  - id: split
    command: [python3, split.py]
    outputs: [word]
    stateless: true # so it may move to a new node
    parallelism: 2

  - id: count
    command: [python3, count.py]
    outputs: [word, count]
    parallelism: 2

  - id: print
    type: print

streams:
  - {from: lines, to: split}
  - {from: split, to: count, grouping: {type: fields, args: [word]}}
  - {from: count, to: print}
