# A web server's log, parsed into SQLite. Run it from the repository's root:
#
#   gale run examples/access-log/topology.yaml
#
# One line of the log is cut off, to show what becomes of bad input.
name: access-log

spouts:
  - id: lines
    type: file
    with:
      paths: [examples/access-log/access.log]

bolts:
  - id: parse
    type: parse
    with: {format: combined}
    parallelism: 2

  - id: store
    type: sql
    with:
      url: sqlite:examples/access-log/hits.db
      table: hits
      key: [file, offset] # a line that is read again replaces its own row; not for logs that rotate
      report: SELECT status, count(*) AS hits, total(bytes) AS bytes FROM hits GROUP BY status ORDER BY status

streams:
  - {from: lines, to: parse}
  - {from: parse, to: store}
