package builtin

import (
	"strings"
	"testing"
)

func describeQuery(t *testing.T, sql string) error {
	_, err := describe(t, `spouts: [{id: lines, type: file, with: {paths: x}}]
bolts:
  - {id: log, type: parse, with: {format: combined}}
  - id: q
    type: query
    with:
      sql: |
        `+strings.ReplaceAll(sql, "\n", "\n        ")+`
  - {id: after, type: query, with: {sql: select * from q}}
streams: [{from: lines, to: log}, {from: log, to: q}, {from: q, to: after}]`)
	return err
}

func TestAQuerysMistakeHasItsLineAndColumn(t *testing.T) {
	for sql, want := range map[string]string{
		"select status,\n  stauts from log":                                         `:9: column 11: bolt "q": there is no column "stauts"; did you mean "status"?`,
		"select path from (select path, bytes from log) l\nwhere l.path > agent":    `:9: column 24: bolt "q": there is no column "agent"`,
		"select max(path), 'é', path from log":                                      `:8: column 32: bolt "q": the column path must be in GROUP BY`,
		"select path from lgo":                                                      `:8: column 26: bolt "q": there is no table "lgo"`,
		"select lengt(path) from log":                                               `:8: column 16: bolt "q": there is no function or operator lengt; did you mean "length"?`,
		"select path frm log where":                                                 `:8: column 25: bolt "q": syntax error at or after "log"`,
		"select path from log as group":                                             `:8: column 33: bolt "q": syntax error at group, which is a keyword`,
		"select user from log":                                                      `USER is the session's; for a field of that name write "user"`,
		"select path from log a, log b":                                             "path is in both a and b",
		"select path from log where count(*) > 1":                                   "count cannot stand in WHERE",
		"select path from log where bytes":                                          "bytes is of type bigint, where true or false is needed",
		"select path from log where time > 5":                                       "time is of type timestamptz and 5 of type bigint",
		"select path from log where time > 'soon'":                                  `invalid input syntax for type timestamptz: "soon"`,
		"select path from log where path ~ '('":                                     "missing closing )",
		"select date_trunc('fortnight', time) from log":                             `unit "fortnight" not recognized`,
		"select time at time zone 'Mars/Base' from log":                             "Mars/Base",
		"select path from log order by bytes":                                       "ORDER BY and OFFSET need a LIMIT",
		"select kurtosis(bytes) from log":                                           "kurtosis; docs/sql.md lists",
		"select path from log where bytes == 1":                                     `did you mean "="?`,
		"select path from log where (path, bytes) in (select path, bytes from log)": "for IN use EXISTS",
		"select path from log group by rollup(path)":                                "no ROLLUP",
		"select now() from log":                                                     "it has no clock",
		"select path, path from log":                                                "two of the query's columns are named path",
		"select trim(path, '/') from log":                                           "btrim(TEXT, CHARACTERS)",
		"select 1 / 0 from log":                                                     "division by zero",
		"select 1 from session(log, time, interval '1 s', client)":                  "session needs the option lag",
		"select 1 from tumble(log, time, interval '1 month')":                       "give it in days or less",
		"delete from log":                                                           "a query is one SELECT",
		"select " + strings.Repeat("abs(", 300) + "bytes" + strings.Repeat(")", 300) + " from log": "limit of 200 levels",
		"select 1 from log" + strings.Repeat(" union all select 1 from log", 120):                  "limit of 100 bolts",
		"select 1 from log -- " + strings.Repeat("x", 1<<16):                                       "limit of 64 KiB",
		doubling(40): "limit of 50000 parts",
	} {
		if err := describeQuery(t, sql); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.80s\ngives %v\nand not %s", sql, err, want)
		}
	}
}

// doubling has that many WITH queries, each of which reads the one before twice.
func doubling(count int) string {
	sql, name := "with w as (select path from log)", "w"
	for range count {
		sql, name = sql+", "+name+"w as (select a.path from "+name+" a, "+name+" b)", name+"w"
	}
	return sql + " select * from " + name
}
