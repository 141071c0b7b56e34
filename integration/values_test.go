package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestUntypedTextIsNeverMisread(t *testing.T) {
	t.Parallel()
	const prices, sum = "type: parse, with: {format: csv, fields: [price, tax]}", "type: window, with: {size: 2, time: arrival, fields: {total: sum(x)}}"
	const total = "type: map, with: {fields: {total: total}}"
	newChain(t, "10,2\n20,4\n", "", prices, "type: map, with: {fields: {x: price + tax}}").expect("!may add or join", "!may add or join")
	newChain(t, "10,2\n20,4\n", "", prices, "type: map, with: {fields: {x: decimal(price) + tax}}", sum, total).expect("36")
	newChain(t, "price;tax\n1.200;0\n0,10;0\n", "", prices, "type: map, with: {fields: {x: price}}", sum, total).expect("1200.10")
	newChain(t, `{"x":0.1}`+"\n"+`{"x":0.2}`, "", "type: parse, with: {format: json, fields: [x]}", sum, total).expect("0.3")
	newChain(t, "status=200\nstatus=404\n", "", "type: parse, with: {format: logfmt, fields: [status]}", "type: filter, with: {where: status != 200}").expect(`"404"`)
	// A key's encoding has no mark, so the window must give it back.
	newChain(t, "9,10\n", "", prices, "type: window, with: {size: 1, time: arrival, by: [price, tax], fields: {n: count()}}",
		"type: map, with: {fields: {less: price < tax}}").expect("true")
	newChain(t, "2026-03-01 00:30:00,0\n", "", "type: parse, with: {format: csv, fields: [at, x], timezone: Europe/Paris}",
		"type: window, with: {size: 1h, time: at, lag: 0s, fields: {n: count()}}").expect(`"2026-02-28T23:00:00Z" "2026-03-01T00:00:00Z" 1`)
}

func TestCheckFindsMismatchedTypes(t *testing.T) {
	t.Parallel()
	checked := func(bolts ...string) result {
		c := newChain(t, "", "", append([]string{"type: parse, with: {format: combined}"}, bolts...)...)
		return runGale(t, nil, "check", filepath.Join(c.dir, "t.yaml"))
	}
	checked("type: map, with: {fields: {failed: status >= 500, path: path}}").ok("status (int)", "failed (bool), path (text)")
	checked("type: count, with: {by: [status]}", `type: filter, with: {where: 'status == "200"'}`).fails("t.yaml:5:", "mismatched types int and string")
	checked("type: filter, with: {where: status + 1}").fails("not true or false")
	checked("type: window, with: {size: 1m, time: time, lag: 0s, fields: {n: sum(time)}}").fails(`sum cannot take "time"`)
}

func TestAJoinBringsUntypedTextToItsOtherSide(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	orders, payments, want := `{"t":1,"id":"0042","item":"text"}`+"\n"+`{"t":1,"id":1067,"item":"zip"}`+"\n", "t,id,paid\n1,42,alone\n1,0042,text\n1,01067,zip\n", []string{
		`{"item":null,"paid":"alone"}`, `{"item":"text","paid":"text"}`, `{"item":"zip","paid":"zip"}`}
	for id := 100; id < 140; id++ {
		orders, payments = orders+fmt.Sprintf(`{"t":1,"id":%d,"item":"%[1]d"}`+"\n", id), payments+fmt.Sprintf("1,%d%s,%[1]d\n", id, strings.Repeat(".0", id%2))
		want = append(want, fmt.Sprintf(`{"item":"%d","paid":"%[1]d"}`, id))
	}
	topology := func(types string) string {
		return writeFile(t, filepath.Join(dir, "t.yaml"), fmt.Sprintf(`spouts: [{id: a, type: file, with: {paths: %s}}, {id: b, type: file, with: {paths: %s}}]
bolts:
  - {id: orders, type: parse, with: {format: json, fields: [t, id, item], %[3]s}}
  - {id: payments, type: parse, with: {format: csv, fields: [t, id, paid], %[4]s}}
  - {id: join, type: join, parallelism: 4, with: {key: [id], size: 1h, time: t, lag: 1m, type: outer}}
  - {id: pairs, type: map, with: {fields: {item: item, paid: paid}}}
  - {id: print, type: print}
streams: [{from: a, to: orders}, {from: b, to: payments}, {from: orders, to: join}, {from: payments, to: join}, {from: join, to: pairs}, {from: pairs, to: print}]`,
			writeFile(t, filepath.Join(dir, "orders"), orders), writeFile(t, filepath.Join(dir, "payments"), payments), types, strings.Replace(types, "int", "time", 1)))
	}
	got := strings.Fields(runGale(t, nil, "run", topology(""), "-c", "topology.workers=2").ok())
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %s", got)
	}
	runGale(t, nil, "check", topology("types: {id: int}")).fails("of type int on the left and time on the right")
}

func TestScriptsKeepDecimalsExact(t *testing.T) {
	t.Parallel()
	const parser, digits = "type: parse, with: {format: csv, fields: [price], types: {price: decimal}}", "12345678901234567890.10"
	dir := t.TempDir()
	python := writeFile(t, filepath.Join(dir, "total.py"), `import decimal, storm
class Total(storm.BasicBolt):
    def process(self, tup):
        price = tup.values[0]
        tup.state["total"] = tup.state.get("total", 0) + price
        storm.emit([tup.state["total"], isinstance(price, decimal.Decimal), price * 0.5])
Total().run()
`)
	c := newChain(t, digits+"\n", "", parser, fmt.Sprintf("command: [python3, %s], outputs: [total, exact, half], state: true", python))
	c.expect(digits + " true 6172839450617284000")
	appendTo(t, c.input, "0.20\n")
	c.expect("12345678901234567890.30 true 0.1")

	script := writeFile(t, filepath.Join(dir, "pass.js"), `const storm = require('./storm');
class Pass extends storm.BasicBolt {
  process(tup, done) {
    this.emit({tuple: [tup.values[0], String(tup.values[0]), new storm.Decimal('1.50'), tup.values[0] > 1]});
    done();
  }
}
new Pass().run();
`)
	newChain(t, digits+"\n", "", parser, fmt.Sprintf("command: [node, %s], outputs: [same, text, made, large]", script)).expect(digits + ` "` + digits + `" 1.50 true`)
}
