package tapfilter

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/tracing"
	"github.com/gale/gale/exec/tuple"
)

var (
	fields = []string{"user", "n", "id", "path", "at", "code", "zip", "ok", "none", "blank", "a.b"}
	values = []any{"whale", 500, 9007199254740993, "/api/a=b", time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), "1000", tuple.Untyped("01067"), true, nil, "", 1.5}
	types  = conf.Types{"user": conf.TextType, "n": conf.IntType, "at": conf.TimeType, "code": conf.TextType}
	graph  = &conf.Topology{Components: []conf.Component{{ID: "in", Streams: []conf.Stream{{Name: "default", Fields: fields, Types: types}, {Name: "other", Fields: []string{"cause"}}}}}}
)

// outcome gives the node's verdict, and requires that a worker's is the same if it has one.
func outcome(t *testing.T, where string) (_ string, byWorker bool) {
	f, err := Compile(tracing.Watch{Component: "in", Rate: 1, Where: []string{where}}, graph)
	if err != nil {
		return err.Error(), false
	}
	plan := f.Watch.PlanOf("in", "default")
	if plan == nil {
		return "another stream", false
	}
	var whole, used tuple.Row
	for _, value := range values {
		whole.Any(value)
	}
	encoded, _ := whole.Encoded()
	for _, field := range plan.Fields {
		used.Value(tuple.New(&tuple.Schema{Fields: fields}, 0, string(encoded)).Field(field))
	}
	sent, _ := used.Encoded()
	passes, err := f.Passes(&tracing.Tapped{Component: "in", Stream: "default"}, sent)
	var e scalar.Expr
	if err := json.Unmarshal(plan.Expr, &e); err != nil {
		t.Fatal(err)
	}
	batch := column.NewReader(len(fields)).Read(&dataflow.Encoded{Items: []string{string(encoded)}})
	verdict := scalar.Compile(e, fields)(batch, batch.Selection).Cells[0]
	if verdict.IsBool() && (err != nil || passes != (verdict == tuple.TrueCell)) {
		t.Errorf("%s: a worker says %v, and the node %v, %v", where, verdict, passes, err)
	}
	if err != nil {
		return err.Error(), false
	}
	return map[bool]string{true: "yes", false: "no"}[passes], verdict.IsBool()
}

func TestFilters(t *testing.T) {
	for want, filters := range map[string][]string{
		"yes": {`user="whale"`, `user = 'whale'`, `user == "orca" || n > 3`, `user == "whale" and n > 3`, `user=whale`, `user==whale`, `user!=orca`, `n>=500 && path~/api`,
			`n=500.0`, `n~50`, `code>=500`, `path~/a=b`, `path=/api/a=b`, `path~"/api"`, `at<=2030-01-02`, `at>2030-01-01T11:00:00Z`, `zip=01067`, `ok=true`, `none=null`, `blank=`,
			`a.b>-1.5`, `id=9007199254740993`, `user != "a && n=1 && b"`, `n<id`, `md5(user) != ""`, `ok`, `user=whale && (n < 1 || n > 2)`, `user!~two words`},
		"no":                     {`user="orca"`, `n<500`, `id=9007199254740992`, `path!~api`, `user=orca && n>3`, `n=99999999999999999999`, `at>=2030-01-02`},
		"another stream":         {`cause~x`},
		`compare as in user == `: {`user="whale" || n>3`, `user=whale || user=orca`, `user=whale and n>3`, `user=whale AND n>3`, `user=whale n>3`, `user=whale, n=3`, `n=>3`, `path~a or ok`},
		`has no field "usr"`:     {`usr=whale`, `usr == "whale"`, `user == usr`},
		"mismatched types":       {`n == "500"`},
		"not true or false":      {`n + 1`},
		`"many" is not a number`: {`n>many`},
		"may have at most":       {strings.Repeat("n", MaxLength+1)},
		`has no field "cause"`:   {`cause~x && n>1`},
	} {
		for _, where := range filters {
			if got, _ := outcome(t, where); got != want && (len(want) < 4 || !strings.Contains(got, want)) {
				t.Errorf("%.60s: got %s, want %s", where, got, want)
			}
		}
	}
}

func TestWorkersDecideCommonFilters(t *testing.T) {
	for _, where := range []string{`user=whale`, `n>=500 && path~/api`, `user in ["a", "b"] or n % 2 == 0`, `path matches "^/a"`, `zip == 1067`, `none != nil`} {
		if got, byWorker := outcome(t, where); !byWorker {
			t.Errorf("%s is left to the node, which says %s", where, got)
		}
	}
}
