package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

func TestQueriesGivePostgreSQLsAnswers(t *testing.T) {
	t.Parallel()
	s := startPostgres(t)
	_, err := s.db.Exec("alter role gale set timezone = 'UTC'")
	check(t, err)
	t.Run("expressions", s.expressions)
	t.Run("aggregates", s.aggregates)
	t.Run("Nexmark", s.nexmark)
	t.Run("random", s.randomQueries)
}

// queriesIn returns the parts of a file that blank lines divide.
func queriesIn(t *testing.T, name string) (queries []string) {
	text, err := os.ReadFile("testdata/sql/" + name)
	check(t, err)
	for part := range strings.SplitSeq(string(text), "\n\n") {
		queries = append(queries, strings.TrimSpace(part))
	}
	return queries
}

func (s *sqlServer) expectAnswers(t *testing.T, queries []string, tables ...*sqlTable) {
	s.load(t, tables...)
	for i, sql := range queries {
		want, err := s.answer(sql)
		if err != nil || len(want.rows) == 0 {
			t.Fatalf("PostgreSQL has no rows for %s: %v", sql, err)
		}
		expectAnswer(t, rand.New(rand.NewPCG(uint64(i), 1)), sql, want, tables...)
	}
}

func (s *sqlServer) expressions(t *testing.T) {
	at := func(text string) time.Time {
		parsed, err := time.Parse(time.RFC3339Nano, text)
		check(t, err)
		return parsed
	}
	var queries []string
	for _, line := range strings.Split(strings.Join(queriesIn(t, "expressions.sql"), "\n"), "\n") {
		var columns []string
		for i, e := range strings.Split(line, "; ") {
			columns = append(columns, fmt.Sprintf("%s as c%d", e, i))
		}
		queries = append(queries, "select "+strings.Join(columns, ", ")+" from v")
	}
	s.expectAnswers(t, queries, &sqlTable{name: "v", columns: "n bigint, d numeric, f float8, s text, j text, t timestamptz", rows: [][]any{
		{int64(7), tuple.NewDecimal(250, 2), 2.5, "Grüße, a_b%c 12", `{"a": {"b": [1, 2.50, "x"]}, "id": 7, "no": null}`, at("2026-01-31T23:30:05.25Z")},
		{int64(-7), tuple.NewDecimal(-123456789, 4), -0.1, "", `{"a": {"b": []}, "id": "8"}`, at("2026-03-29T02:30:00Z")},
		{int64(100000), tuple.NewDecimal(1, 7), 1e15, "  two  words ", `{}`, at("2024-10-27T02:30:00+00:00")},
		{nil, nil, nil, nil, nil, nil},
	}})
}

func (s *sqlServer) aggregates(t *testing.T) {
	for seed := range uint64(6) {
		s.expectAnswers(t, queriesIn(t, "aggregates.sql"), randomTable(rand.New(rand.NewPCG(seed, 2)), "a"))
	}
}

// nexmark has the suite's people, auctions and bids, as 1 to 3 to 46, of which some are hot.
func (s *sqlServer) nexmark(t *testing.T) {
	random, began := rand.New(rand.NewPCG(1, 2)), time.Date(2026, 5, 1, 23, 59, 0, 0, time.UTC)
	person := &sqlTable{name: "person", columns: "id bigint, name text, city text, state text, t timestamptz"}
	auction := &sqlTable{name: "auction", columns: "id bigint, item text, reserve bigint, expires timestamptz, seller bigint, category bigint, t timestamptz"}
	bid := &sqlTable{name: "bid", columns: "auction bigint, bidder bigint, price bigint, channel text, url text, extra text, t timestamptz"}
	side := &sqlTable{name: "side", columns: "key bigint, value text"}
	recent := func(of *sqlTable) int64 { return int64(max(len(of.rows)-1-random.IntN(2)*random.IntN(8), 0)) }
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for event := range 1000 {
		switch at := began.Add(time.Duration(event) * 130 * time.Millisecond); {
		case event%50 == 0:
			person.rows = append(person.rows, []any{int64(len(person.rows)), fmt.Sprint("person ", event), pick("Bend", "Kent"), pick("OR", "ID", "CA", "WA"), at})
			side.rows = append(side.rows, []any{int64(len(side.rows)), fmt.Sprint("value ", event)})
		case event%50 <= 3:
			auction.rows = append(auction.rows, []any{int64(len(auction.rows)), fmt.Sprint("item ", event), random.Int64N(1000), at.Add(time.Duration(2+random.IntN(20)) * time.Second),
				recent(person), 10 + random.Int64N(3), at})
		default:
			bid.rows = append(bid.rows, []any{recent(auction), recent(person), random.Int64N(1 << (4 + random.IntN(22))), pick("Apple", "Google", "channel-7"),
				pick("https://shop.test/a/b/c/item.htm?query=1", "https://shop.test/d/e/f/item.htm?query=1&channel_id=42"), pick("abc", "ccxc", ""), at})
		}
	}
	s.expectAnswers(t, queriesIn(t, "nexmark.sql"), person, auction, bid, side)
}
