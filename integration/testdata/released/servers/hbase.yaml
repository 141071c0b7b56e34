name: hbase
spouts:
  - {id: source, type: hbase, parallelism: 2, with: {zookeeper: "${ENV-SERVER}", table: source, shards: 3, start_timestamp: 1341921600}}
bolts: [{id: out, type: file, with: {path: out.jsonl}}]
streams: [{from: source, to: out}]
