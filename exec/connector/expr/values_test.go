package expr

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/expr-lang/expr"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/tuple"
)

// evaluated returns an expression's value as JSON, or ! and its error.
func evaluated(source string, values map[string]any) string {
	e, err := compile(source, slices.Collect(maps.Keys(values)))
	if err != nil {
		return "!" + err.Error()
	}
	b := &bolt{values: map[string]any{}}
	for name, value := range values {
		b.values[name] = unpacked(packed(value))
	}
	result, err := b.evaluate(e)
	if err != nil {
		return "!" + err.Error()
	}
	return string(packed(result).AppendJSON(nil))
}

func TestUntypedTextAndDecimals(t *testing.T) {
	type u = tuple.Untyped
	values := map[string]any{
		"price": u("10"), "tax": u("2"), "cost": u("19.90"), "zip": u("01067"), "code": u("1067"), "name": u("Ann"), "none": u("n/a"), "odd": u("1,200"),
		"paid": u("TRUE"), "date": u("2026-03-01T00:30:00+02:00"), "utc": u("2026-02-28 23:00:00Z"), "us": u("03/04/2026"), "list": u("9;10"), "md5": u(" 7 "),
		"dash": u("-"), "euros": u("12,50 €"), "dotted": u("14.03.2026"),
		"d": tuple.NewDecimal(10, 2), "n": 3, "big": 1 << 62, "f": 0.5, "text": "200", "null": nil, "at": time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
	}
	for source, want := range map[string]string{
		`price + tax`: "!decimal(a) + decimal(b) or string(a) + string(b)", `trim(price) + trim(tax)`: "!may add or join", `odd + tax`: "!may add or join",
		`decimal(price) + tax`: "12", `string(price) + tax`: `"102"`, `name + " " + price`: `"Ann 10"`, `name + price`: `"Ann10"`, `price + 1`: "11",
		`price * tax + cost`: "39.90", `price / 4`: "2.5", `cost / 4`: "4.975", `cost * (1 + 0.14)`: "22.6860", `n * 0.1`: "0.30000000000000004",
		`-cost`: "-19.90", `price % 3`: "1", `price ** 2`: "100", `cost * f`: "9.95", `d + d + d`: "0.30", `d + 0.2 == 0.3`: "true", `d / 0`: "!division by zero",
		`big * 4`: "18446744073709551616", `none * 2`: `!"n/a" is not a number`, `text * 2`: "!write decimal(x)", `null + 1`: "!invalid operation",
		`price > tax`: "true", `price > "9"`: "true", `tax < price < 11`: "true", `name < "Bo"`: "true", `price > none`: "!string(a) < string(b)",
		`price != 10`: "false", `zip == 1067`: "true", `zip == "1067"`: "false", `zip == code`: "!one number and two texts", `none == 1`: "false",
		`none > 1`: "!not a number", `odd == 1200`: "!ambiguous", `text == 200`: "true", `price == nil`: "false", `price in [9, 10]`: "true",
		`price not in 1..9`: "true", `name in {Ann: 1}`: "true", `{Ann: 1}[name]`: "1", `cost == 19.9`: "true",
		`paid`: `"TRUE"`, `paid == true && !(not paid)`: "true", `paid ? 1 : 2`: "1", `null ?? price`: `"10"`, `(null ?? price) > tax`: "true",
		`date < utc`: "true", `date < at`: "true", `date >= "2026-03-01"`: "true", `(utc - date).Minutes()`: "30", `us < date`: "!day or its month first",
		`date(date) + duration("1h") > utc`: "true", `date("2026-07-01 12:00 PDT", "2006-01-02 15:04 MST").UTC().Hour()`: "19",
		`split(list, ";")[0] < split(list, ";")[1]`: "true", `sort(split(list, ";"), "desc")`: `["10","9"]`, `join(split(list, ";"), "+")`: `"9+10"`,
		`split(list, ";") == ["9", "10"]`: "true", `sum(split(list, ";"))`: "19", `sum([d, cost], # * 2)`: "40.00", `sortBy([price, tax], -#)`: `["10","2"]`,
		`zip[0:2] + "x"`: `"01x"`, `len(zip)`: "5", `zip startsWith "0" && name matches "^A"`: "true", `type(zip) + type(d)`: `"stringdecimal"`,
		`max(price, tax, 3)`: "10", `min(cost, d)`: "0.10", `mean(price, cost)`: "14.95", `median(price, tax, cost)`: "10", `abs(-cost)`: "19.90",
		`round(cost / 3, 2)`: "6.63", `round(2.675, 2)`: "2.68", `floor(-cost)`: "-20", `ceil(d)`: "1", `int(-decimal(cost))`: "-19", `int(cost)`: "!whole number",
		`float(md5)`: "7", `md5(name)`: `"82e335f7ac0e0e412b2ae15abe662110"`, `sha256(null)`: "null", `sha255(name)`: `!no such function as "sha255"; did you mean "sha256"`,
		`trim(price) == 10`: "true", `split(list, ";")[1] * 2`: "20", `replace(cost, "9", "") >= 1`: "true", `name[0]`: "65", `utc.Hour()`: "23", `name.String()`: "!not a time",
		`price + none`: "!may add or join", `dash + price`: "!may add or join", `euros + tax`: "!may add or join", `name == true`: "!compare it with text", `none == true`: "false",
		`dotted > "2026-03-10"`: "true", `"2026-03-10" < string(dotted)`: "true", `string(date) < string(utc)`: "true", `"2026-03-01" <= string(date)`: "true",
		`string(us) > "2026-03-10"`: "!not both", `dotted > "2026-03"`: "!not both", `date > "2026-02"`: "true", `none > "2026-03-10"`: "!not both", `code > "2026-03-10"`: "!Unix time",
		`reduce(1..64, #acc + #acc, name)`: "!memory budget",
	} {
		got := evaluated(source, values)
		if cause, fails := strings.CutPrefix(want, "!"); got != want && (!fails || got[0] != '!' || !strings.Contains(got, cause)) {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestTypedValuesMeanWhatTheyDoInExpr(t *testing.T) {
	values := map[string]any{"n": 7, "f": 2.5, "s": "a,b", "l": []any{3, 1, 2}, "m": map[string]any{"a": map[string]any{"b": "xyz"}}, "null": nil,
		"at": time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)}
	for _, source := range []string{
		`n / 2 + f * 1.5 - n % 4`, `-n ** 2`, `1 + 2.0`, `n * (1 / 3)`, `n / 0`, `s + "c"`, `s < "b" ? n : f`, `n in l || 2 in l`, `"a" in m`, `m?.x?.b ?? m.a.b[1:]`,
		`sum(l) + mean(l) + median(l) + max(l, 9) + min(f, n)`, `sum(l, # * f)`, `sort(l)`, `sortBy(l, -#, "desc")`, `groupBy(l, # % 2)`, `filter(l, # > 1) | map(# + 1)`,
		`split(s, ",") == ["a", "b"]`, `join(split(upper(s), ","), "-")`, `let x = n + 1; x * x`, `if n > 1 { "a" } else { "b" }`, `at.Add(duration("1h") * 2) - at`,
		`at.Format("2006") + string(n)`, `date("2026-03-01") < at`, `date("10:00:00").Hour()`, `round(f) + abs(-n) + ceil(f) + int(f) + int("3") + float("1e3")`,
		`fromPairs(toPairs(m))`, `reduce(l, #acc + #, 0)`, `count(l, # > 1)`, `null == nil`, `l[1:]`, `toJSON(m)`, `type(n)`, `repeat(s, 2)`, `sum([])`, `m?.a.b[0]`, `null?.a.Hour()`, `null?.Hour()`, `$env["at"].Hour()`,
	} {
		want, err := expr.Eval(source, values)
		if got := evaluated(source, values); err != nil || got != string(packed(want).AppendJSON(nil)) {
			t.Errorf("%s: got %s, want %v, %v", source, got, want, err)
		}
	}
}

func TestKnownTypesAreChecked(t *testing.T) {
	known := conf.Types{"status": conf.IntType, "path": conf.TextType, "cell": conf.UntypedType, "price": conf.DecimalType, "time": conf.TimeType}
	for source, want := range map[string]string{
		`status == "200"`: "!", `path + status`: "!", `path in [1]`: "!", `(status ?? 0) > 1`: "bool", `cell`: "untyped", `$env["price"]`: "decimal", `price / 2`: "",
		`trim(cell)`: "", `trim(cell) > 1`: "bool", `trim(path) > 1`: "!", `trim(path)`: "text", `string(cell)`: "text", `status * 2`: "int", `time.Truncate(duration("1m"))`: "time", `cell > 5`: "bool", `status == nil`: "bool",
	} {
		e, err := compile(source, slices.Collect(maps.Keys(known)))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := e.resultType(known); (err != nil) != (want == "!") || err == nil && string(got) != want {
			t.Errorf("%s: got %q, %v; want %q", source, got, err, want)
		}
	}
}
