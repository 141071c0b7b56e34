package integration

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/query"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/tuple"
)

// sqlTable is an input of a query, and a table of PostgreSQL's with the same rows.
type sqlTable struct {
	name string
	// columns is as CREATE TABLE has them. One named t is the event time.
	columns string
	rows    [][]any
	// earlier, if set, makes a row that is later replaced or revoked.
	earlier func() []any
}

var galeTypes = map[string]conf.Type{"bigint": conf.IntType, "numeric": conf.DecimalType, "float8": conf.FloatType, "text": conf.TextType, "timestamptz": conf.TimeType, "bool": conf.BoolType}

func (table *sqlTable) fields() (names []string, types conf.Types) {
	types = conf.Types{}
	for column := range strings.SplitSeq(table.columns, ", ") {
		name, typ, _ := strings.Cut(column, " ")
		names, types[name] = append(names, name), galeTypes[typ]
	}
	return names, types
}

func (s *sqlServer) load(t *testing.T, tables ...*sqlTable) {
	s.db.SetMaxIdleConns(1)
	for _, table := range tables {
		statement := fmt.Sprintf("drop table if exists %s; create unlogged table %[1]s (%s);", table.name, table.columns)
		for _, row := range table.rows {
			var values []string
			for _, v := range row {
				if value, _ := tuple.ValueOf(v); v == nil {
					values = append(values, "null")
				} else {
					values = append(values, "'"+strings.ReplaceAll(strings.Trim(value.String(), `"`), "'", "''")+"'")
				}
			}
			statement += fmt.Sprintf("insert into %s values (%s);", table.name, strings.Join(values, ", "))
		}
		_, err := s.db.Exec(statement)
		check(t, err)
	}
}

// PostgreSQL has no windows, so these say the same in its terms.
var windowCalls = map[*regexp.Regexp]string{
	regexp.MustCompile(`tumble\((\w+), t, (interval '[^']+')\)`): `(select *, date_bin($2, t, 'epoch') window_start, date_bin($2, t, 'epoch') + $2 window_end from $1)`,
	regexp.MustCompile(`hop\((\w+), t, (interval '[^']+'), (interval '[^']+')\)`): `(select $1.*, window_start, window_start + $3 window_end from $1,
		generate_series(date_bin($2, t, 'epoch'), t - $3 + interval '1 us', -$2) window_start)`,
	regexp.MustCompile(`session\((\w+), t, (interval '[^']+'), (\w+)\)`): `(select *, min(t) over (partition by $3, nth) window_start, max(t) over (partition by $3, nth) + $2 window_end from
		(select *, count(*) filter (where begins) over (partition by $3 order by t) nth from (select *, t >= lag(t) over (partition by $3 order by t) + $2 begins from $1) x) x)`,
}

// answer is PostgreSQL's: each row's text with its number of copies, and which columns are floats.
type answer struct {
	rows   map[string]int
	floats []bool
}

func (a *answer) textOf(row []any) string {
	var texts []string
	for i, v := range row {
		text := fmt.Sprintf("%q", fmt.Sprint(v))
		if at, ok := v.(time.Time); ok {
			text = at.UTC().Format(time.RFC3339Nano)
		} else if f, err := strconv.ParseFloat(fmt.Sprint(v), 64); err == nil && a.floats[i] {
			text = strconv.FormatFloat(f+0, 'g', 11, 64)
		} else if d, ok := v.(tuple.Decimal); ok {
			text = d.Trim().String()
		} else if _, isText := v.(string); !isText {
			text = fmt.Sprint(v)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, " ")
}

func (s *sqlServer) answer(sql string) (a answer, _ error) {
	for call, same := range windowCalls {
		sql = call.ReplaceAllString(sql, same)
	}
	rows, err := s.db.Query(sql)
	if err != nil {
		return a, err
	}
	defer rows.Close()
	types, _ := rows.ColumnTypes()
	row, into := make([]any, len(types)), []any(nil)
	for i, typ := range types {
		into, a.floats = append(into, &row[i]), append(a.floats, typ.DatabaseTypeName() == "FLOAT8")
	}
	for a.rows = map[string]int{}; rows.Next(); a.rows[a.textOf(row)]++ {
		if err := rows.Scan(into...); err != nil {
			return a, err
		}
		for i, typ := range types {
			if text, ok := row[i].(string); ok && typ.DatabaseTypeName() == "NUMERIC" {
				row[i], _ = tuple.ParseDecimal(text)
			}
		}
	}
	return a, rows.Err()
}

// rowChange is a first row, or with Previous a replacement, which with no Row revokes.
type rowChange struct {
	ID            int
	Row, Previous []any
}

// changes gives a table's rows in some order, each after the row that it replaces.
func (table *sqlTable) changes(random *rand.Rand) (first, later []rowChange) {
	for id, row := range table.rows {
		if table.earlier == nil || random.IntN(3) > 0 {
			first = append(first, rowChange{ID: id, Row: row})
			continue
		}
		replaced, revoked := table.earlier(), table.earlier()
		first = append(first, rowChange{ID: id, Row: replaced}, rowChange{ID: -1 - id, Row: revoked})
		later = append(later, rowChange{id, row, replaced}, rowChange{ID: -1 - id, Previous: revoked})
	}
	if random.IntN(3) > 0 {
		random.Shuffle(len(first), func(i, j int) { first[i], first[j] = first[j], first[i] })
	}
	return first, later
}

func (table *sqlTable) addTo(topo *topology.Topology) (*topologytest.Feeder[rowChange], topology.Streamer) {
	feeder := topologytest.AddRewindingFeeder[rowChange](topo, table.name+" changes")
	rowOf := func(values []any) *topology.Row {
		row := new(topology.Row)
		for _, v := range values {
			row.Any(v)
		}
		return row
	}
	names, types := table.fields()
	bolt := topology.AddFunc(topo, table.name, 1, func(in rowChange, out *topology.Out[topology.Tuple]) error {
		switch c := (topology.Change{ID: tuple.Identity{}.With(strconv.Itoa(in.ID)), Start: tuple.Timeless, End: tuple.Timeless}); {
		case table.earlier == nil:
			out.EmitRow(rowOf(in.Row))
		case in.Previous == nil:
			out.EmitChange(rowOf(in.Row), c, nil)
		case in.Row == nil:
			c.Kind, c.Revision = topology.Revoked, 1
			out.EmitChange(rowOf(in.Previous), c, nil)
		default:
			c.Kind, c.Revision = topology.Replaced, 1
			out.EmitChange(rowOf(in.Row), c, rowOf(in.Previous))
		}
		return nil
	}, feeder.Global()).Outputs(names...).Passes(nil, types)
	if table.earlier != nil {
		bolt.Revises(conf.Always)
	}
	return feeder, bolt
}

type rowCopies struct {
	ID     string
	Values []any
	Copies int
}

// expectAnswer feeds a query in random batches, through crashes and rebalances, and requires its revised result to be the answer.
func expectAnswer(t *testing.T, random *rand.Rand, sql string, want answer, tables ...*sqlTable) {
	t.Helper()
	topo := topology.New("query").Set(conf.KeyWorkers, 2).Set(conf.KeyGuarantee, string(conf.ExactlyOnce))
	options := query.Options{SQL: sql, Time: map[string]string{}}
	if random.IntN(4) > 0 || strings.Contains(sql, "session(") {
		options.Lag = new(time.Duration(random.IntN(3)) * time.Second)
	}
	var inputs []topology.Streamer
	due := map[*topologytest.Feeder[rowChange]][]rowChange{}
	var feeders []*topologytest.Feeder[rowChange]
	for _, table := range tables {
		if regexp.MustCompile(strings.ReplaceAll(`(from|join) @[^.\w]|, @ \w\b|\(@, t,`, "@", table.name)).MatchString(sql + " ") {
			feeder, stream := table.addTo(topo)
			first, later := table.changes(random)
			if feeders, inputs, due[feeder] = append(feeders, feeder), append(inputs, stream), append(first, later...); options.Lag != nil && strings.Contains(table.columns, " t ") {
				options.Time[table.name] = "t"
			}
		}
	}
	q, err := query.Add(topo, "result", 1+random.IntN(3), options, inputs...)
	if err != nil {
		t.Errorf("%s\nis refused: %v", sql, err)
		return
	}
	seen := topologytest.Capture(topo, "seen", 1, topology.AddFunc(topo, "copies", 1, func(in topology.Tuple, out *topology.Out[rowCopies]) error {
		c := out.Change()
		if c.Retracts() {
			out.Emit(rowCopies{c.ID.String(), c.Previous.Values(), -1})
		}
		if c.Kind != topology.Revoked {
			out.Emit(rowCopies{c.ID.String(), in.Values(), 1})
		}
		return nil
	}, q.Global()).TakesRevisions().Global())

	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		for left := slices.Clone(feeders); len(left) > 0; left = slices.DeleteFunc(left, func(f *topologytest.Feeder[rowChange]) bool { return len(due[f]) == 0 }) {
			f := left[random.IntN(len(left))]
			batch := min(len(due[f]), 1+random.IntN(4+len(due[f])/2))
			f.Feed(due[f][:batch]...)
			switch due[f] = due[f][batch:]; random.IntN(12) {
			case 0:
				c.KillWorker(1 + random.IntN(len(c.Workers())))
			case 1:
				c.RollBack()
			case 2, 3, 4:
			default:
				c.Commit()
			}
		}
		for _, f := range feeders {
			f.End()
		}
		c.WaitEnded()
		got, byResult := map[string]int{}, map[string]int{}
		for _, change := range seen.All() {
			row := want.textOf(change.Values)
			if got[row] += change.Copies; got[row] == 0 {
				delete(got, row)
			}
			if byResult[change.ID+row] += change.Copies; byResult[change.ID+row] < 0 {
				t.Errorf("%s\nhas taken back %s, which it had not emitted as that result", sql, row)
			}
		}
		for _, r := range c.Rejected() {
			t.Fatalf("%s\nhas rejected %s: %s", sql, r.Tuple, r.Cause)
		}
		if !maps.Equal(got, want.rows) {
			t.Errorf("%s\nwith the lag %v has\n  %s\nand lacks\n  %s", sql, options.Lag, surplus(got, want.rows), surplus(want.rows, got))
		}
	})
}

func surplus(of, over map[string]int) string {
	rows := slices.DeleteFunc(slices.Sorted(maps.Keys(of)), func(row string) bool { return of[row] == over[row] })
	for i, row := range rows {
		rows[i] = fmt.Sprint(of[row], " × ", row)
	}
	return strings.Join(rows[:min(len(rows), 5)], "\n  ")
}
