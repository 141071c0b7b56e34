# Prints the rows that fill.yaml writes, ten seconds behind it. The properties files are in storm-hbase's form.
#
#   ZOOKEEPER=localhost:2181 gale run examples/hbase/follow.yaml
name: hbase-follow

spouts:
  - id: rows
    type: hbase
    with: {zookeeper: "${ENV-ZOOKEEPER}", properties: [storm.properties, hbase.properties]}

bolts:
  - id: text
    type: parse
    with: {field: value, format: regex, pattern: '(?s)(?P<line>.*)'}

  - id: print
    type: print

streams:
  - {from: rows, to: text}
  - {from: text, to: print}
