# One alert for each brute-force attack on SSH, and one for each that gets in. Run it from the repository's root:
#
#   gale run examples/ssh/topology.yaml
#
# The log is made up.
name: ssh

spouts:
  - {id: log, type: file, with: {paths: [examples/ssh/auth.log]}}

bolts:
  - {id: of-logins, type: filter, with: {where: 'line matches "sshd.*: (Failed|Accepted) "'}}

  # A user's name may hold anything, so the address is the last on the line.
  - id: logins
    type: parse
    with:
      format: regex
      pattern: '^(?P<time>\S+) \S+ \S+ (?P<outcome>\w+) \S+ for (?:invalid user )?(?P<user>.*) from (?P<address>\S+) port \d+'
      types: {time: time}

  - id: bursts
    type: sequence
    with:
      by: [address]
      time: time
      lag: 5s
      within: 1m
      steps: [{where: outcome == "Failed", times: 5}]

  - {id: attacks, type: dedupe, with: {by: [address], within: 1h, time: end, lag: 0s}}
  - {id: attack-alert, type: map, with: {fields: {alert: '"attack"', address: address, since: start}}}

  - id: break-ins
    type: sequence
    with:
      by: [address]
      time: time
      lag: 5s
      within: 10m
      steps:
        - {name: failure, where: outcome == "Failed", times: 3}
        - {name: success, where: outcome == "Accepted"}
      fields: {failures: count(failure), user: success.user}

  - {id: break-in-alert, type: map, with: {fields: {alert: '"break-in"', address: address, user: user, failures: failures}}}
  - {id: show, type: print}

streams:
  - {from: log, to: of-logins}
  - {from: of-logins, to: logins}
  - {from: logins, to: bursts}
  - {from: bursts, to: attacks}
  - {from: attacks, to: attack-alert}
  - {from: attack-alert, to: show}
  - {from: logins, to: break-ins}
  - {from: break-ins, to: break-in-alert}
  - {from: break-in-alert, to: show}
