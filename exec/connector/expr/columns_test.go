package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/exec/internal/column"
	"github.com/gale/gale/exec/internal/dataflow"
	"github.com/gale/gale/exec/internal/scalar"
	"github.com/gale/gale/exec/tuple"
)

var (
	someFields = []string{"i", "j", "f", "s", "u", "b", "any"}
	someInts   = []any{0, 1, -1, 2, 7, -7, 500, 1 << 31, 1<<53 + 1, -1 << 31, 3037000500, math.MaxInt64, math.MinInt64}
	someFloats = []any{0.0, math.Copysign(0, -1), 0.1, 1.5, -7.0, 500.0, float64(1 << 53), 1e300, math.Inf(1), math.NaN()}
	someTexts  = []any{"", "a", " Ab ", "ab", "7", "true", "größe", "2026-03-04", "\xff", strings.Repeat("long", 40)}
	someCells  = []any{tuple.Untyped(""), tuple.Untyped("a"), tuple.Untyped(" Ab "), tuple.Untyped("7"), tuple.Untyped("007"), tuple.Untyped("7.0"), tuple.Untyped("-0"),
		tuple.Untyped("1.5"), tuple.Untyped("0.1"), tuple.Untyped("1,200"), tuple.Untyped("1.200"), tuple.Untyped("1e400"), tuple.Untyped("yes"), tuple.Untyped("-"), tuple.Untyped("2026-03-04")}
	someOthers = []any{nil, tuple.NewDecimal(150, 2), tuple.NewDecimal(7, 0), tuple.NewDecimal(1, 1), uint64(math.MaxUint64), time.Unix(1e9, 0).UTC(), []byte("a"), []any{7, tuple.Untyped("a")}}
	someKinds  = [][]any{someInts, someInts, someFloats, someTexts, someCells, {true, false}, someOthers}
)

type generator struct{ *rand.Rand }

func oneOf[T any](g generator, items ...T) T { return items[g.IntN(len(items))] }

// row mostly gives each field a value of its own kind.
func (g generator) row() string {
	var row tuple.Row
	for _, values := range someKinds {
		switch g.IntN(20) {
		case 0:
			row.Nil()
		case 1:
			row.UntypedAs("1.200", tuple.Comma)
		case 2, 3:
			row.Any(oneOf(g, oneOf(g, someKinds...)...))
		default:
			row.Any(oneOf(g, values...))
		}
	}
	encoded, _ := row.Encoded()
	return string(encoded)
}

// grammar has the forms of a number, a text and a truth, which stand in them as N, T and B. Those before the | hold no other.
var grammar = map[rune][]string{
	'N': strings.Split("i;j;f;u;any;0;2;7;500;0.1;1.5;9007199254740993;|;(N + N);(N - N);(N * N);(N / N);(N % N);(-N);int(N);float(N);len(T);(N ?? N);(B ? N : N);abs(N)", ";"),
	'T': strings.Split(`s;u;any;"a";"7";"";"2026-03-04";|;(T + T);lower(T);upper(T);trim(T);(T ?? T);(B ? T : T);string(N)`, ";"),
	'B': strings.Split(`b;u;true;false;(any == nil);(nil != s);|;(N < N);(N <= N);(N > N);(N >= N);(N == N);(N != N);(T == T);(T != T);(T < T);(B == B);(N == nil);`+
		`(B && B);(B or B);(!B);(N in [7, 1.5, nil]);(T not in ["a", "7"]);(N in [2, N]);(T contains T);(T startsWith T);(T endsWith T);(T matches "^[a7]")`, ";"),
}

func (g generator) expression(kind rune, depth int) string {
	if g.IntN(20) == 0 {
		kind = oneOf(g, 'N', 'T', 'B')
	}
	forms := grammar[kind]
	leaves := 0
	for forms[leaves] != "|" {
		leaves++
	}
	if depth == 0 || g.IntN(5) == 0 {
		return oneOf(g, forms[:leaves]...)
	}
	var source strings.Builder
	for _, r := range oneOf(g, forms[leaves+1:]...) {
		if grammar[r] != nil {
			source.WriteString(g.expression(r, depth-1))
		} else {
			source.WriteRune(r)
		}
	}
	return source.String()
}

func TestCompiledLoopsAgreeWithTheInterpreter(t *testing.T) {
	schema, decided, all := &tuple.Schema{Fields: someFields}, 0, 0
	for seed := range uint64(4000) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		e, err := compile(g.expression(oneOf(g, 'N', 'T', 'B', 'B'), 1+g.IntN(3)), someFields)
		if err != nil || e.copies != "" {
			continue
		}
		interpreter, loop, reader := newBolt(someFields, nil, []*expression{e}, nil), scalar.Compile(e.plan, someFields), column.NewReader(len(someFields))
		for range 2 { // nothing may be left of the batch before
			rows := new(dataflow.Encoded)
			for range 1 + g.IntN(50) {
				rows.Items = append(rows.Items, g.row())
			}
			in := reader.Read(rows)
			results := loop(in, in.Selection)
			for row, encoded := range rows.Items {
				if all++; results.Cells[row] == tuple.NoCell {
					continue
				}
				decided++
				input := tuple.New(schema, 0, encoded)
				_, _ = interpreter.passes(input) // with no condition it only unpacks
				want, err := interpreter.evaluate(e)
				if got := results.Value(row); err != nil || got != packed(want) && fmt.Sprint(got.Any(), want) != "NaN NaN" {
					t.Fatalf("seed %d: for %s, `%s` is compiled to %#v, but interpreted as %#v, %v", seed, input, e.source, got.Any(), want, err)
				}
			}
		}
	}
	if decided < all/3 {
		t.Errorf("compiled loops decided only %d of %d rows", decided, all)
	}
}

func TestACompiledMapAllocatesNothing(t *testing.T) {
	e, err := compile(`s startsWith "a" && i in [1, 7] ? i * 2.5 : u ?? 0`, someFields)
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := new(tuple.Row).Int(7).Nil().Nil().Text("ab").Encoded()
	rows, reader := &dataflow.Encoded{Items: []string{string(encoded)}}, column.NewReader(len(someFields))
	loop := newBolt(someFields, nil, []*expression{e}, someFields).Loop(someFields, nil)
	var frame column.Frame
	allocations := testing.AllocsPerRun(10, func() {
		frame = loop.Begin(reader.Read(rows))
		loop.Row(0)
	})
	if got := frame.Vectors[0].Value(0).Any(); allocations > 0 || got != 17.5 {
		t.Errorf("a batch takes %v allocations, and gives %v", allocations, got)
	}
}
