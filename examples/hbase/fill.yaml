# Writes a file's lines to the table that follow.yaml reads. In `hbase shell`: create 'storm-hbase', 'cf'
#
#   ZOOKEEPER=localhost:2181 LINES_FILE=README.md gale run examples/hbase/fill.yaml
name: hbase-fill

spouts:
  - id: lines
    type: file
    with: {paths: "${ENV-LINES_FILE}"}

bolts:
  - id: stamp
    type: map
    with:
      fields: {time: now(), id: string(offset), line: line}

  - id: rows
    type: hbase
    with: {zookeeper: "${ENV-ZOOKEEPER}", table: storm-hbase, shards: 32, time: time, key: id, columns: {c: line}}

streams:
  - {from: lines, to: stamp}
  - {from: stamp, to: rows}
