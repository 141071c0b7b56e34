# Every option of the components that need a server or an installation. It is checked, and never run.
spouts:
  - {id: kafka, type: kafka, with: {brokers: ["127.0.0.1:9092"], user: gale, password: word, topics: [a, b], start: earliest, group: g, commit: true, sasl: plain, tls: true,
      tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}"}}
  - {id: kafka-latest, type: kafka, with: {brokers: ["127.0.0.1:9092"], user: gale, password: word, topics: a, start: latest, commit: false, sasl: scram-sha-256}}
  - {id: kafka-since, type: kafka, with: {brokers: ["127.0.0.1:9092"], user: gale, password: word, topics: a, start: "2026-03-14T09:00:00Z", sasl: scram-sha-512}}
  - {id: redis, type: redis, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      streams: [a], fields: [n], start: earliest, group: g, commit: true}}
  - {id: redis-latest, type: redis, with: {url: "redis://127.0.0.1:6379", streams: a, start: latest}}
  - {id: hbase, type: hbase, with: {zookeeper: ["127.0.0.1:2181"], znode: /hbase, user: gale, table: t, family: cf,
      column: c, shards: 4, start_timestamp: 1, stop_timestamp: 2, lag: 5s, page: 10}}
  - {id: storm-hbase, type: hbase, with: {zookeeper: "127.0.0.1:2181", properties: [storm.properties, hbase.properties]}}
  - {id: sample, className: org.apache.storm.testing.TestWordSpout}
bolts:
  - {id: kafka-fields, type: map, with: {fields: {value: $env.value, key: $env.key, topic: $env.topic, partition: $env.partition, offset: $env.offset, time: $env.time, headers: $env.headers}}}
  - {id: redis-fields, type: map, with: {fields: {n: $env.n, stream_key: $env.stream_key, entry_id: $env.entry_id}}}
  - {id: entry-fields, type: map, with: {fields: {entry: $env.entry}}}
  - {id: hbase-fields, type: map, with: {fields: {sharding: $env.sharding, key: $env.key, value: $env.value}}}
  - {id: sample-fields, type: map, with: {fields: {word: $env.word}}}
  - {id: produce, type: kafka, with: {brokers: ["127.0.0.1:9092"], user: gale, password: word, topic: a, key: key, value: value, sasl: plain, tls: true,
      tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}"}}
  - {id: set, type: redis, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: set, prefix: "p:", key: [key], ttl: 1h, value: value}}
  - {id: rpush, type: redis, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: rpush, prefix: "p:", key: [key], ttl: 1h, value: value}}
  - {id: sadd, type: redis, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: sadd, prefix: "p:", key: [key], ttl: 1h, value: value}}
  - {id: hset, type: redis, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: hset, prefix: "p:", key: [key], ttl: 1h}}
  - {id: xadd, type: redis, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: xadd, prefix: "p:", key: [key], ttl: 1h}}
  - {id: hmget, type: redis-lookup, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: hmget, prefix: "p:", key: [key], fields: [found], missing: drop}}
  - {id: get, type: redis-lookup, with: {url: "rediss://gale:word@127.0.0.1:6379/0", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}",
      command: get, prefix: "p:", key: [key], fields: [found], missing: reject}}
  - {id: put, type: hbase, with: {zookeeper: ["127.0.0.1:2181"], znode: /hbase, user: gale, table: t, family: cf,
      key: key, columns: {c: value}, time: time, shards: 4}}
  - {id: postgres, type: sql, with: {url: "postgres://gale:word@127.0.0.1/db?sslmode=verify-full&sslrootcert=ca.pem", table: s.t, key: [key]}}
  - {id: mysql, type: sql, with: {url: "mysql://gale:word@127.0.0.1/db?sslmode=verify-full&sslrootcert=ca.pem&sslcert=c.pem&sslkey=k.pem", table: t}}
  - {id: socket, type: sql-lookup, with: {url: "mysql://gale@/db?socket=mysql.sock", table: t, key: [key], fields: [found]}}
  - {id: post, type: http, with: {url: "https://gale:word@127.0.0.1/hook", tls_ca: "${ENV-CERT}", tls_cert: "${ENV-CERT}", tls_key: "${ENV-KEY}"}}
  - {id: installed, command: [python3, script.py], requirements: requirements.txt, on: 0123abcd}
streams:
  - {from: kafka, to: kafka-fields}
  - {from: kafka-latest, to: kafka-fields}
  - {from: kafka-since, to: kafka-fields}
  - {from: redis, to: redis-fields}
  - {from: redis-latest, to: entry-fields}
  - {from: hbase, to: hbase-fields}
  - {from: storm-hbase, to: hbase-fields}
  - {from: sample, to: sample-fields}
  - {from: kafka, to: produce}
  - {from: kafka, to: set}
  - {from: kafka, to: rpush}
  - {from: kafka, to: sadd}
  - {from: kafka, to: hset}
  - {from: kafka, to: xadd}
  - {from: kafka, to: hmget}
  - {from: kafka, to: get}
  - {from: kafka, to: put}
  - {from: kafka, to: postgres}
  - {from: kafka, to: mysql}
  - {from: kafka, to: socket}
  - {from: kafka, to: post}
  - {from: kafka, to: installed}
