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
    type: split
    parallelism: 2

  - id: count
    type: count
    with: {by: [word]}

  - id: print
    type: print

streams:
  - {from: lines, to: split}
  - {from: split, to: count}
  - {from: count, to: print}
