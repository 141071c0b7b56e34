# Orders that were not paid within 15 minutes, and the exact revenue of each day in New York. Run it from the repository's root:
#
#   gale run examples/shop/topology.yaml
#
# The data is made up. It has repeats, is a little out of order, and spans a change of the clocks.
name: shop

spouts:
  - {id: order-lines, type: file, with: {paths: [examples/shop/orders.csv]}}
  - {id: payment-lines, type: file, with: {paths: [examples/shop/payments.csv]}}

bolts:
  - {id: orders, type: parse, with: {format: csv, fields: [id, time, amount], types: {time: time, amount: decimal}}}
  - {id: payments, type: parse, with: {format: csv, fields: [id, time], types: {time: time}}}

  - {id: order, type: dedupe, parallelism: 2, with: {by: [id], within: 1h, time: time, lag: 1m}}
  - {id: payment, type: dedupe, parallelism: 2, with: {by: [id], within: 1h, time: time, lag: 1m}}

  # Both sides have a time, so those become order_time and payment_time.
  - id: matched
    type: join
    parallelism: 2
    with: {type: left, left: order, key: [id], within: [0s, 15m], time: time, lag: 0s}

  - {id: unpaid, type: filter, with: {where: payment_time == nil}}
  - {id: reminder, type: map, with: {fields: {unpaid: id, amount: amount}}}

  - id: revenue
    type: window
    with:
      size: 1d
      timezone: America/New_York
      time: order_time
      lag: 0s
      fields:
        orders: count()
        revenue: sum(amount) where payment_time != nil

  - {id: show, type: print}

streams:
  - {from: order-lines, to: orders}
  - {from: orders, to: order}
  - {from: order, to: matched}
  - {from: payment-lines, to: payments}
  - {from: payments, to: payment}
  - {from: payment, to: matched}
  - {from: matched, to: unpaid}
  - {from: unpaid, to: reminder}
  - {from: reminder, to: show}
  - {from: matched, to: revenue}
  - {from: revenue, to: show}
