# Counts the words of a file, exactly once.
#
#   gale run topology.yaml       here, to the end of input.txt
#   gale submit topology.yaml    on a cluster, where it follows the file: give its full path below
name: "{{.Name}}"

spouts:
  - id: lines
    type: file
    with: {paths: [input.txt]}

bolts:
  - id: split
    command: [python3, split.py]
    outputs: [word]
    parallelism: 2

  - id: count
    command: [python3, count.py]
    outputs: [word, count]
    state: true

  - id: print
    type: print

streams:
  - {from: lines, to: split}
  - {from: split, to: count, grouping: {type: fields, args: [word]}}
  - {from: count, to: print}
