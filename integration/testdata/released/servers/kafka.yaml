name: kafka
spouts: [{id: source, type: kafka, parallelism: 2, with: {brokers: "${ENV-SERVER}", topics: [kept, anew]}}]
bolts: [{id: out, type: file, with: {path: out.jsonl}}]
streams: [{from: source, to: out}]
