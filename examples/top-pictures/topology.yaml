# The three most retweeted pictures of the last five minutes, each minute. Run it from the repository's root:
#
#   gale run examples/top-pictures/topology.yaml
#
# The tweets are made up, and a little out of order.
name: top-pictures

spouts:
  - id: tweets
    type: file
    with:
      paths: [examples/top-pictures/tweets.log]

bolts:
  - id: parse
    type: parse
    with: {format: regex, pattern: '^(?P<time>\S+) @(?P<user>\S+) RT (?P<picture>\S+)$'}

  - id: retweets
    type: window
    parallelism: 2
    with:
      size: 5m
      slide: 1m
      time: time
      lag: 30s
      by: [picture]
      fields: {retweets: count(), users: distinct(user)}

  - id: top
    type: top
    with: {field: retweets, n: 3}

  - id: show
    type: print

streams:
  - {from: tweets, to: parse}
  - {from: parse, to: retweets}
  - {from: retweets, to: top}
  - {from: top, to: show}
