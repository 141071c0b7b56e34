# A SQL query over a web server's log. Run it from the repository's root:
#
#   gale run examples/query/topology.yaml
name: query

spouts:
  - {id: lines, type: file, with: {paths: [examples/access-log/access.log]}}

bolts:
  - {id: log, type: parse, with: {format: combined}}
  - id: totals
    type: query
    with:
      sql: |
        SELECT status, count(*) AS hits, sum(bytes) AS bytes
        FROM log
        GROUP BY status
  - {id: print, type: print}

streams: [{from: lines, to: log}, {from: log, to: totals}, {from: totals, to: print}]
