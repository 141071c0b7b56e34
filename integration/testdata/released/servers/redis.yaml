name: redis
spouts: [{id: source, type: redis, with: {url: "redis://${ENV-SERVER}", streams: [numbers], fields: [n]}}]
bolts:
  - {id: out, type: file, with: {path: out.jsonl}}
  - {id: push, type: redis, with: {url: "redis://pusher:${ENV-PASSWORD}@${ENV-SERVER}", command: rpush, prefix: pushed, value: n}}
streams: [{from: source, to: out}, {from: source, to: push}]
