# The file spout, and each format of the parse bolt.
name: formats
config: {topology.guarantee: exactly-once}
x-once: &once {follow: false, start: beginning}
spouts:
  - {id: access, type: file, with: {<<: *once, paths: [in/access.log]}}
  - {id: objects, type: file, with: {paths: in/app.jsonl}}
  - {id: pairs, type: file, with: {paths: in/app.logfmt}}
  - {id: system, type: file, with: {paths: in/system.log}}
  - {id: semicolons, type: file, with: {paths: in/semicolons.csv}}
  - {id: tabs, type: file, with: {paths: in/tabs.tsv}}
  - {id: traces, type: file, with: {paths: ["in/**/*.trace"], record_start: '^\S'}}
  - {id: skipped, type: file, with: {paths: in/words.txt, start: end}}
bolts:
  - {id: combined, type: parse, with: {field: line, format: combined}}
  - {id: json, type: parse, with: {format: json, fields: [id, user.name, page, big, at, ok, tags], types: {at: time, id: text}}}
  - {id: logfmt, type: parse, with: {format: logfmt, fields: [level, msg, took, n, ok, absent], types: {took: float, n: int, ok: bool}}}
  - {id: syslog, type: parse, with: {format: syslog, timezone: UTC}}
  - {id: csv, type: parse, with: {format: csv, fields: [name, n, day], types: {day: time 02/01/2006, n: int}, timezone: Europe/Paris}}
  - {id: tsv, type: parse, with: {format: csv, separator: tab, fields: [n, name]}}
  - {id: regex, type: parse, with: {format: regex, pattern: '^(?P<level>[A-Z]+) (?P<n>\d+)(?P<mark>!)?'}}
  - {id: bad, type: map, with: {fields: {source: source, stream: stream, line: tuple.line, explained: cause != ""}}}
  - {id: slow, type: filter, with: {where: '(bytes ?? 0) > 1000 || $env["status"] >= 500'}}
  - {id: minutes, type: map, with: {fields: {minute: 'time.Truncate(duration("1m"))', failed: status >= 500}, keep: true}}
  - {id: print, type: print}
streams:
  - {from: access, to: combined}
  - {from: objects, to: json}
  - {from: pairs, to: logfmt}
  - {from: system, to: syslog}
  - {from: semicolons, to: csv}
  - {from: tabs, to: tsv}
  - {from: traces, to: regex}
  - {from: json, to: bad, grouping: {streamId: rejected}}
  - {from: combined, to: slow}
  - {from: slow, to: minutes}
  - {from: combined, to: print}
  - {from: json, to: print}
  - {from: logfmt, to: print}
  - {from: syslog, to: print}
  - {from: csv, to: print}
  - {from: tsv, to: print}
  - {from: regex, to: print}
  - {from: bad, to: print}
  - {from: minutes, to: print}
  - {from: skipped, to: print}
