# Avro orders from Kafka, each with its customer's region from PostgreSQL, into Parquet by day.
#
#   export BROKERS=localhost:9092 SHOP_URL=postgres://gale:PASSWORD@localhost/shop LAKE=s3://acme/orders   # or a folder
#   gale run examples/lake/topology.yaml --data-dir lake-data    # or: gale submit
#
# When a customer moves, their orders are written again: revoked with the old region, and anew with the new. So read the lake with
#
#   SELECT id, amount, region FROM 's3://acme/orders/*/*.parquet' GROUP BY ALL HAVING sum(if(revoked, -1, 1)) > 0
name: lake

spouts:
  - id: topic
    type: kafka
    with: {brokers: "${ENV-BROKERS}", topics: purchases}

  - id: customers
    type: postgres-cdc
    with: {url: "${ENV-SHOP_URL}", table: customers, fields: [id, region]}

bolts:
  - id: orders
    type: parse
    with: {format: avro, schema: order.avsc, field: value}

  - id: enriched
    type: query
    with:
      sql: SELECT o.id, o.amount, o.placed, c.region FROM orders o LEFT JOIN customers c ON c.id = o.customer

  - id: files
    type: file
    with: {path: "${ENV-LAKE}/day={placed:2006-01-02}/orders.parquet", changes: true, roll: 10m}

streams:
  - {from: topic, to: orders}
  - {from: orders, to: enriched}
  - {from: customers, to: enriched}
  - {from: enriched, to: files}
