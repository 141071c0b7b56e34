# Hits by minute and status, from nginx's log into PostgreSQL. Each row grows as requests come.
#
#   export NGINX_LOGS=/var/log/nginx DATABASE_URL=postgres://gale:PASSWORD@localhost/logs
#   gale run examples/nginx/topology.yaml --data-dir nginx-data    # or: gale submit
name: nginx

spouts:
  - id: lines
    type: file
    with: {paths: ["${ENV-NGINX_LOGS}/access.log*"], follow: true}

bolts:
  - id: parse
    type: parse
    with: {format: combined}

  - id: minute
    type: map
    with:
      fields: {minute: 'time.Truncate(duration("1m"))', status: status}

  - id: count
    type: count
    with: {by: [minute, status]}

  - id: store
    type: sql
    with: {url: "${ENV-DATABASE_URL}", table: hits_by_minute, key: [minute, status]}

streams:
  - {from: lines, to: parse}
  - {from: parse, to: minute}
  - {from: minute, to: count}
  - {from: count, to: store}
