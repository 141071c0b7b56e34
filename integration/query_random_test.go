package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/tuple"
)

var (
	randomQueries = flag.Int("queries", 300, "how many random queries to compare with PostgreSQL")
	firstQuery    = flag.Int("first-query", 0, "the seed of the first")
)

// grammar has the forms of each part of a query. Every relation has the columns k, n, d, s and t, so any can stand in any other.
// @R is a relation, and @I, @D, @S, @T and @B are expressions of each type over the alias x.
var grammar = map[string][]string{
	"@I": {"x.k", "x.n", "2::bigint", "(@I + @I)", "(@I - 3)", "(@I * x.k)", "(@I / nullif(@I, 0))", "(@I % 3)", "abs(@I)", "length(@S)::bigint", "coalesce(@I, @I)",
		"case when @B then @I else @I end", "case @I when 1 then @I when 2 then 7 end", "greatest(@I, @I)", "(@D)::bigint", "extract(second from @T)::bigint", "strpos(@S, 'b')::bigint"},
	"@D": {"x.d", "x.d", "1.25", "(@D + @I)", "(@D * @D)", "(@D / nullif(@I, 0))", "(@I / nullif(@D, 0))", "round(@D, 1)", "trunc(@D)", "ceil(@D)", "(@D % 0.7)", "-(@D)",
		"(coalesce(@D, @I) / 2)", "(case when @B then @I else @D end / 4)", "least(@D, @I)", "(@I)::numeric(30, 2)"},
	"@S": {"x.s", "x.s", "'ab'::text", "(@S || @I)", "upper(@S)", "substr(@S, 2, 2)", "left(@S, -1)", "replace(@S, 'a', 'bb')", "concat(@S, @I)", "split_part(@S, 'b', 2)",
		"trim(@S)", "lpad(@S, 3, '0')", "regexp_replace(@S, '[ab]+', '<\\&>')", "to_char(@T, 'MI:SS')", "nullif(@S, 'a')", "(@I)::text"},
	"@T": {"x.t", "x.t", "(@T + interval '7 seconds')", "date_trunc('minute', @T)", "(@T - x.k * interval '1 s')"},
	"@B": {"x.n > 0", "x.k = 1", "@I < @I", "@D >= @I", "@S <= @S", "@S like '%a_'", "@S ~ '^.b'", "(@B and @B)", "(@B or @B)", "(not @B)", "@I in (1, 2, null)", "@I not in (0, 3)",
		"@I between 1 and @I", "@D is null", "@I is distinct from @I", "(@B) is not true", "@T < timestamptz '2026-03-01 12:00:30Z'"},
	"@J": {"join", "left join", "right join", "full join"},
	"@O": {"x.k = y.k", "x.k = y.k and x.n < y.n", "x.s = y.s and x.k = y.n", "x.n = y.d and y.k > 0", "x.k + 1 = y.k and @B", "x.k = y.k and y.t between x.t - interval '5 s' and x.t + interval '9 s'",
		"x.k = y.k and x.t < y.t and y.t <= x.t + interval '20 s'", "x.t = y.t"},
	"@C": {"x.k = y.k", "x.k = y.n and y.d > 0", "y.s = x.s"},
	"@A": {"count(*)::bigint n, sum(@D) d, min(@S) s", "count(distinct @I) n, avg(@I) d, max(@S) filter (where @B) s", "max(@I) n, sum(distinct @I) d, min(x.s) s",
		"count(@S) filter (where @B) n, min(@D) d, bool_or(@B)::text s"},
	"@W": {"tumble(w, t, interval '10 seconds')", "hop(w, t, interval '5 seconds', interval '15 seconds')"},
	"@P": {"partition by x.k", "partition by x.s, x.k", ""},
	"@E": {"order by x.t, x.k, x.n, x.d, x.s", "order by x.d desc, x.n nulls first, x.s desc nulls last, x.k, x.t"}, // no two rows that differ are peers
	"@F": {"order by x.t", "order by x.n desc", "", "@E rows between 2 preceding and current row", "order by x.t range between interval '10 s' preceding and current row",
		"order by x.n desc range between 1 preceding and unbounded following", "@E rows unbounded preceding"},
	"@R": {"a", "b",
		"(select @I k, @I n, @D d, @S s, @T t from @R x where @B)",
		"(select * from @R x where @B)",
		"(select x.k, y.n, x.d + y.d d, coalesce(y.s, x.s) s, y.t from @R x @J @R y on @O)",
		"(select x.k, y.n, x.d, y.s, x.t from @R x, @R y where @O and @B)",
		"(select k, x.n, y.d, x.s, y.t from @R x @J @R y using (k) where @B)",
		"(select x.k, @A, max(x.t) t from @R x group by x.k)",
		"(select x.n % 2 k, @A, min(x.t) t from @R x where @B group by 1 having count(*) > 1)",
		"(select 1::bigint k, @A, max(x.t) t from @R x where @B)",
		"(select distinct x.k, @I n, 1.5 d, x.s, date_trunc('minute', x.t) t from @R x)",
		"(select distinct on (x.k) * from @R x order by x.k, x.t desc, x.n, x.d, x.s)",
		"(select * from @R x union all select * from @R x)",
		"(select k, n, d, 'u'::text s, date_trunc('hour', t) t from @R x union select k, k, n, 'u', date_trunc('hour', t) from @R x)",
		"(select * from @R x except select * from @R x where @B)",
		"(select * from @R x intersect select * from @R x)",
		"(select * from @R x @E limit 4 offset 1)",
		"(select k, r n, d, s, t from (select *, row_number() over (@P @E) r from @R x) x where r <= 2)",
		"(select k, n, d, s, t from (select *, rank() over (@P order by x.n desc) r from @R x) x where r < 3)",
		"(select k, r n, d, s, t from (select *, dense_rank() over (@P order by x.s) r from @R x) x where r = 2)",
		"(select k, count(@I) over w n, sum(x.d) over w d, min(x.s) over w s, t from @R x window w as (@P @F))",
		"(select k, rank() over (@P order by x.t) n, lag(x.d, 2, 0) over w d, lead(x.s) over w s, first_value(x.t) over (@P @E) t from @R x window w as (@P @E))",
		"(select * from @R x where exists (select from_ from (select *, 1 from_ from @R x) y where @O))",
		"(select * from @R x where not exists (select 1 from @R y where @C) or @B)",
		"(select * from @R x where x.n in (select y.k from @R y))",
		"(select k, n, d, (x.n not in (select y.n from @R y where @C))::text s, t from @R x)",
		"(select * from @R x where x.k > all (select y.n from @R y where y.k = 1))",
		"(select k, (select count(*) from @R y where @C) n, (select avg(y.d) from @R y) d, s, t from @R x)",
		"(select k, n, d, part s, t from @R x, unnest(string_to_array(x.s, 'b')) part)",
		"(with w as (select * from @R x where x.t is not null) select x.k, @A, x.window_end t from @W x where @B group by x.k, window_start, window_end)",
		"(with w as (select * from @R x where x.t is not null) select x.k, n, d, s, x.window_start t from @W x)",
		"(with w as (select * from @R x where x.t is not null) select x.k, count(*) n, extract(epoch from window_end - window_start) d, max(s) s, window_start t " +
			"from session(w, t, interval '6 seconds', k) x group by k, window_start, window_end)",
	},
}

var grammarSymbol = regexp.MustCompile(`@[A-Z]`)

// expand picks among the first few forms, which have no parts, once it is deep enough.
func expand(random *rand.Rand, text string, relations, expressions int) string {
	return grammarSymbol.ReplaceAllStringFunc(text, func(symbol string) string {
		forms := grammar[symbol]
		switch {
		case symbol == "@R" && relations == 0, strings.Contains("@I@D@S@T@B", symbol) && expressions <= 0:
			return forms[random.IntN(2)]
		case symbol == "@R":
			return expand(random, forms[2+random.IntN(len(forms)-2)], random.IntN(relations), 2)
		}
		return expand(random, forms[random.IntN(len(forms))], relations, expressions-1)
	})
}

func randomTable(random *rand.Rand, name string) *sqlTable {
	row := func() []any {
		values := []any{random.Int64N(4), random.Int64N(7) - 2, tuple.NewDecimal(random.Int64N(900)-200, 2), []string{"a", "ab", "abc", "", " ba ", "10", "9", "Bab"}[random.IntN(8)]}
		if i := random.IntN(10); i < len(values) {
			values[i] = nil
		}
		return append(values, time.Date(2026, 3, 1, 12, 0, random.IntN(90), 0, time.UTC))
	}
	table := &sqlTable{name: name, columns: "k bigint, n bigint, d numeric, s text, t timestamptz"}
	for range 1 + random.IntN(16) {
		if table.rows = append(table.rows, row()); random.IntN(6) == 0 {
			table.rows = append(table.rows, table.rows[random.IntN(len(table.rows))])
		}
	}
	if random.IntN(2) == 0 {
		table.earlier = row
	}
	return table
}

func (s *sqlServer) randomQueries(t *testing.T) {
	refused := 0
	seeds := []int{2747, 3365, 3711, 3798, 5001, 5788, 7100, 7959, 9634, 9996, 10356, 10456, 13233, 14027, 17493, 18959, 20571} // each has found a fault
	for seed := range *randomQueries {
		seeds = append(seeds, *firstQuery+seed)
	}
	for _, seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		tables, sql := []*sqlTable{randomTable(random, "a"), randomTable(random, "b")}, expand(random, "select * from @R x", 3, 0)
		s.load(t, tables...)
		want, err := s.answer(sql)
		if err != nil { // as a full join with no equality is
			if refused++; refused > 5+*randomQueries/20 {
				t.Fatalf("PostgreSQL has refused too many, such as %s: %v", sql, err)
			}
			continue
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { expectAnswer(t, random, sql, want, tables...) })
	}
}
