# Every kind of state and position that a topology file can have without a server. Released data was stored for it, so it must not change.
name: stored
x-window: &window
  time: at
  lag: 30m
  by: [shop]
  fields:
    rows: count()
    words: distinct(word)
    first_word: min(word)
    n_count: count(n)
    n_sum: sum(n)
    n_mean: mean(n)
    n_min: min(n)
    n_max: max(n)
    n_median: median(n)
    n_distinct: distinct(n)
    n_p90: percentile(n, 90)
    x_count: count(x)
    x_sum: sum(x)
    x_mean: mean(x)
    x_min: min(x)
    x_max: max(x)
    x_median: median(x)
    x_distinct: distinct(x)
    x_p90: percentile(x, 90)
spouts:
  - {id: csv-lines, type: file, with: {paths: ["events.csv"], follow: "${ENV-FOLLOW}"}}
  - {id: json-lines, type: file, with: {paths: ["events.jsonl"], follow: "${ENV-FOLLOW}"}}
  - {id: logs, type: file, with: {paths: ["app.log*", "packed.gz"], follow: "${ENV-FOLLOW}"}}
  - {id: guests, type: file, with: {paths: ["guests.txt"], follow: "${ENV-FOLLOW}"}}
  - {id: csv-price-lines, type: file, with: {paths: ["prices.csv"], follow: "${ENV-FOLLOW}"}}
  - {id: json-price-lines, type: file, with: {paths: ["prices.jsonl"], follow: "${ENV-FOLLOW}"}}
  - {id: settings, type: knobs, with: {defaults: {greeting: hello}}}
bolts:
  - {id: csv, type: parse, with: {format: csv, fields: [id, at, shop, n, x, word]}}
  - {id: csv-tumbling, type: window, parallelism: 2, with: {<<: *window, size: 1h}}
  - {id: csv-tumbling-out, type: file, with: {path: out/csv-tumbling.jsonl}}
  - {id: csv-sliding, type: window, parallelism: 2, with: {<<: *window, size: 1h, slide: 20m}}
  - {id: csv-sliding-out, type: file, with: {path: out/csv-sliding.jsonl}}
  - {id: csv-sessions, type: window, parallelism: 2, with: {<<: *window, gap: 15m}}
  - {id: csv-sessions-out, type: file, with: {path: out/csv-sessions.jsonl}}
  - {id: csv-eights, type: window, parallelism: 2, with: {<<: *window, size: 8}}
  - {id: csv-eights-out, type: file, with: {path: out/csv-eights.jsonl}}
  - {id: csv-fours, type: window, parallelism: 2, with: {<<: *window, size: 8, slide: 4}}
  - {id: csv-fours-out, type: file, with: {path: out/csv-fours.jsonl}}
  - {id: csv-top, type: top, with: {field: n_sum, n: 2}}
  - {id: csv-top-out, type: file, with: {path: out/csv-top.jsonl}}
  - {id: csv-count, type: count, parallelism: 2, with: {by: [shop]}}
  - {id: csv-count-out, type: file, with: {path: out/csv-count.jsonl}}
  - {id: csv-left, type: filter, with: {where: word == "wind"}}
  - {id: csv-rain, type: filter, with: {where: word == "rain"}}
  - {id: csv-right, type: map, with: {fields: {shop: shop, at: at, other: id}}}
  - {id: csv-join, type: join, parallelism: 2, with: {key: [shop], size: 1h, time: at, lag: 30m, type: outer, left: csv-left}}
  - {id: csv-join-out, type: file, with: {path: out/csv-join.jsonl}}
  - {id: json, type: parse, with: {format: json, fields: [id, at, shop, n, x, word, tags]}}
  - {id: json-tumbling, type: window, parallelism: 2, with: {<<: *window, size: 1h}}
  - {id: json-tumbling-out, type: file, with: {path: out/json-tumbling.jsonl}}
  - {id: json-sliding, type: window, parallelism: 2, with: {<<: *window, size: 1h, slide: 20m}}
  - {id: json-sliding-out, type: file, with: {path: out/json-sliding.jsonl}}
  - {id: json-sessions, type: window, parallelism: 2, with: {<<: *window, gap: 15m}}
  - {id: json-sessions-out, type: file, with: {path: out/json-sessions.jsonl}}
  - {id: json-eights, type: window, parallelism: 2, with: {<<: *window, size: 8}}
  - {id: json-eights-out, type: file, with: {path: out/json-eights.jsonl}}
  - {id: json-fours, type: window, parallelism: 2, with: {<<: *window, size: 8, slide: 4}}
  - {id: json-fours-out, type: file, with: {path: out/json-fours.jsonl}}
  - {id: json-top, type: top, with: {field: n_sum, n: 2}}
  - {id: json-top-out, type: file, with: {path: out/json-top.jsonl}}
  - {id: json-count, type: count, parallelism: 2, with: {by: [shop]}}
  - {id: json-count-out, type: file, with: {path: out/json-count.jsonl}}
  - {id: json-left, type: filter, with: {where: word == "wind"}}
  - {id: json-rain, type: filter, with: {where: word == "rain"}}
  - {id: json-right, type: map, with: {fields: {shop: shop, at: at, other: id}}}
  - {id: json-join, type: join, parallelism: 2, with: {key: [shop], size: 1h, time: at, lag: 30m, type: outer, left: json-left}}
  - {id: json-join-out, type: file, with: {path: out/json-join.jsonl}}
  - {id: python, command: [python3, keep.py], outputs: [shop, ids, first], state: {by: [shop]}}
  - {id: python-out, type: file, with: {path: out/python.jsonl}}
  - {id: javascript, command: [node, keep.js], outputs: [shop, ids, first], state: {by: [shop]}}
  - {id: javascript-out, type: file, with: {path: out/javascript.jsonl}}
  - {id: ids, type: map, with: {fields: {id: id, word: word}}}
  - {id: ids-file, type: file, with: {path: sinks/ids.jsonl}}
  - {id: ids-table, type: sql, with: {url: "sqlite:sinks/ids.db", table: ids}}
  - {id: logs-out, type: file, with: {path: out/logs.jsonl}}
  - {id: greeted, type: lookup, with: {id: greeting, fields: [value]}}
  - {id: greeted-out, type: file, with: {path: out/greeted.jsonl}}
  - {id: csv-prices, type: parse, with: {format: csv, fields: [sku, price], types: {price: "${ENV-PRICE}"}}}
  - {id: csv-prices-out, type: file, with: {path: out/csv-prices.jsonl}}
  - {id: json-prices, type: parse, with: {format: json, fields: [sku, price], types: {price: "${ENV-PRICE}"}}}
  - {id: json-prices-out, type: file, with: {path: out/json-prices.jsonl}}
  - {id: divided, type: map, with: {keep: true, fields: {rest: "1 % (id - ${ENV-REFUSED})", time: date(at)}}}
  - {id: divided-out, type: file, with: {path: out/divided.jsonl}}
streams:
  - {from: csv-lines, to: csv}
  - {from: csv, to: csv-tumbling}
  - {from: csv-tumbling, to: csv-tumbling-out}
  - {from: csv, to: csv-sliding}
  - {from: csv-sliding, to: csv-sliding-out}
  - {from: csv, to: csv-sessions}
  - {from: csv-sessions, to: csv-sessions-out}
  - {from: csv, to: csv-eights}
  - {from: csv-eights, to: csv-eights-out}
  - {from: csv, to: csv-fours}
  - {from: csv-fours, to: csv-fours-out}
  - {from: csv-tumbling, to: csv-top}
  - {from: csv-top, to: csv-top-out}
  - {from: csv, to: csv-count}
  - {from: csv-count, to: csv-count-out}
  - {from: csv, to: csv-left}
  - {from: csv, to: csv-rain}
  - {from: csv-rain, to: csv-right}
  - {from: csv-left, to: csv-join}
  - {from: csv-right, to: csv-join}
  - {from: csv-join, to: csv-join-out}
  - {from: json-lines, to: json}
  - {from: json, to: json-tumbling}
  - {from: json-tumbling, to: json-tumbling-out}
  - {from: json, to: json-sliding}
  - {from: json-sliding, to: json-sliding-out}
  - {from: json, to: json-sessions}
  - {from: json-sessions, to: json-sessions-out}
  - {from: json, to: json-eights}
  - {from: json-eights, to: json-eights-out}
  - {from: json, to: json-fours}
  - {from: json-fours, to: json-fours-out}
  - {from: json-tumbling, to: json-top}
  - {from: json-top, to: json-top-out}
  - {from: json, to: json-count}
  - {from: json-count, to: json-count-out}
  - {from: json, to: json-left}
  - {from: json, to: json-rain}
  - {from: json-rain, to: json-right}
  - {from: json-left, to: json-join}
  - {from: json-right, to: json-join}
  - {from: json-join, to: json-join-out}
  - {from: csv, to: python}
  - {from: python, to: python-out}
  - {from: json, to: javascript}
  - {from: javascript, to: javascript-out}
  - {from: json, to: ids}
  - {from: ids, to: ids-file}
  - {from: ids, to: ids-table}
  - {from: logs, to: logs-out}
  - {from: guests, to: greeted}
  - {from: settings, to: greeted}
  - {from: greeted, to: greeted-out}
  - {from: csv-price-lines, to: csv-prices}
  - {from: csv-prices, to: csv-prices-out}
  - {from: json-price-lines, to: json-prices}
  - {from: json-prices, to: json-prices-out}
  - {from: json, to: divided}
  - {from: divided, to: divided-out}
