package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCSVColumnsAreFoundByEachFilesHeader(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	swapped := writeFile(t, filepath.Join(dir, "a.csv"), "\uFEFFsep=;\r\nNote;To;From\r\nx;b;a\r\nx;d;c\r\n")
	writeFile(t, filepath.Join(dir, "b.csv"), "e,f\n")
	writeFile(t, filepath.Join(dir, "c.csv"), "from,to\ng,h\n")
	topology := func(between string) string {
		return writeFile(t, filepath.Join(dir, "trips.yaml"), fmt.Sprintf(`spouts: [{id: lines, type: file, with: {paths: '%s/*.csv'}}]
bolts: [{id: between, %s}, {id: parse, type: parse, parallelism: 3, with: {format: csv, fields: [from, to], types: {to: text}}}, {id: print, type: print}]
streams: [{from: lines, to: between}, {from: between, to: parse}, {from: parse, to: print}]`, dir, between))
	}
	file, data := topology(`type: filter, with: {where: 'line != ""'}`), filepath.Join(dir, "data")
	runGale(t, nil, "run", file, "--data-dir", data).ok(`{"from":"a","to":"b","file"`, `{"from":"c","to":"d"`, `{"from":"e","to":"f"`, `{"from":"g","to":"h"`)
	appendTo(t, swapped, "x;j;i\r\n\uFEFFfrom,to\nk,l\nto,from\nn,m\n")
	runGale(t, nil, "run", file, "--data-dir", data).ok(`{"from":"i","to":"j"`, `{"from":"k","to":"l"`, `{"from":"m","to":"n"`)
	appendTo(t, swapped, "p,o\n")
	runGale(t, nil, "run", file, "--data-dir", data).ok(`{"from":"o","to":"p"`)
	runGale(t, nil, "check", topology("type: map, with: {fields: {line: trim(line)}}")).fails("csv needs the file's header")
}

// chain is a file spout with bolts in a row after it, the last of which is printed.
type chain struct {
	t          *testing.T
	dir, input string
	seen       int // causes that an earlier run gave
}

func newChain(t *testing.T, content, spout string, bolts ...string) *chain {
	c := &chain{t: t, dir: t.TempDir()}
	c.input = writeFile(t, filepath.Join(c.dir, "in"), content)
	text, streams := fmt.Sprintf("spouts: [{id: b0, type: file, with: {paths: ['%s'], %s}}]\nbolts:\n", c.input, spout), "streams:\n"
	for i, bolt := range append(bolts, "type: print") {
		text, streams = text+fmt.Sprintf("  - {id: b%d, %s}\n", i+1, bolt), streams+fmt.Sprintf("  - {from: b%d, to: b%d}\n", i, i+1)
	}
	writeFile(t, filepath.Join(c.dir, "t.yaml"), text+streams)
	return c
}

// run carries on from the last run. It returns each tuple's values, less the spout's own, and then each new cause of a rejection after a !.
func (c *chain) run() (got []string) {
	c.t.Helper()
	r := runGale(c.t, nil, "run", filepath.Join(c.dir, "t.yaml"), "--data-dir", filepath.Join(c.dir, "data"))
	for line := range strings.Lines(r.stdout) {
		decoder := json.NewDecoder(strings.NewReader(line))
		var values []string
		for _, err := decoder.Token(); decoder.More(); {
			check(c.t, err)
			var value json.RawMessage
			name, _ := decoder.Token()
			if err = decoder.Decode(&value); name != "file" && name != "offset" && name != "host" {
				values = append(values, string(value))
			}
		}
		got = append(got, strings.Join(values, " "))
	}
	stored, _ := os.ReadFile(filepath.Join(c.dir, "data", "rejected.jsonl")) // there may be none
	for _, line := range slices.Collect(strings.Lines(string(stored)))[c.seen:] {
		var rejected struct{ Cause string }
		check(c.t, json.Unmarshal([]byte(line), &rejected))
		got, c.seen = append(got, "!"+rejected.Cause), c.seen+1
	}
	if r.err != nil && c.seen == 0 {
		c.t.Fatal(r.stderr)
	}
	return got
}

// expect takes a part of each cause.
func (c *chain) expect(want ...string) {
	c.t.Helper()
	if got := c.run(); !slices.EqualFunc(got, want, func(got, want string) bool {
		return got == want || got[0] == '!' && want[0] == '!' && strings.Contains(got, want[1:])
	}) {
		c.t.Errorf("got  %.300q\nwant %.300q", got[:min(len(got), 30)], want[:min(len(want), 30)])
	}
}

func TestCSVAsItsWritersWriteIt(t *testing.T) {
	t.Parallel()
	const numbers = "types: {id: int, n: decimal}"
	long := strings.Repeat("7,not a row,7\n", 100_000)
	for name, c := range map[string]struct {
		content, spout, options string
		want                    []string
	}{
		"a cell of several lines":    {"id,name,n\r\n1,\"to\r\n3, Mill Road, 7\r\nring\",2\r\n4,\"say \"\"hi\"\"\" ,5\r\n", "", numbers, []string{`1 "to\n3, Mill Road, 7\nring" 2`, `4 "say \"hi\"" 5`}},
		"a stray quote":              {"id,name,n\n1,\"Ann,2\n2,Bo,3\n3,\"Cy\",4\n4,5\" disk,5\n", "", numbers, []string{`2 "Bo" 3`, `3 "Cy" 4`, `4 "5\" disk" 5`, "!not closed"}},
		"cut off within a cell":      {"id,name,n\n1,Ann,2\n2,\"to\n3, Mill Road, 7\nring", "", numbers, []string{`1 "Ann" 2`, "!not closed"}},
		"a cell past the limit":      {"id,name,n\n1,\"a\nb\n" + long + "\",2\n2,Bo,3\n", "", numbers, []string{`2 "Bo" 3`, "!more than the limit"}},
		"a separator within a cell":  {"id,n,name\n1,2,Ann\n2,3,Bo\n3,4,5,\n", "", numbers, []string{`1 "Ann" 2`, `2 "Bo" 3`, "!4 cells for 3"}},
		"rows padded":                {"id,name,n\n1,Ann,2,\n2,Bo,3,\n", "", numbers, []string{`1 "Ann" 2`, `2 "Bo" 3`}},
		"one name of the header":     {"id,b,c\n1,2,3\n", "", "", []string{`!no column "name"`}},
		"no name of the header":      {"Nr;Kunde;Menge\n1;Ann;3\n", "", "", []string{"!columns: position"}},
		"by position":                {"Nr;Kunde;Menge\n1;Ann;3\n", "", "columns: position", []string{`"1" "Ann" "3"`}},
		"another header further on":  {"id,name,n\n1,Ann,2\nid,count,who\n2,3,Bo\n", "", "", []string{`"1" "Ann" "2"`, `!no column "name"`}},
		"no header, semicolons":      {"1;Ann, Bo, Cy;2\n2;Di;3\n", "", numbers, []string{`1 "Ann, Bo, Cy" 2`, `2 "Di" 3`}},
		"a German spreadsheet":       {"Umsatz;;\nStand: 1.3.2026\n\nID ;Name;N\n1.000;M\xfcller ;1.234,50\n2;Bo;1.200\nSumme;;2.434,50\n;;\n", "encoding: windows-1252", numbers + ", totals: skip", []string{`1000 "Müller" 1234.50`, `2 "Bo" 1200`}},
		"another encoding, unsaid":   {"id,name,n\n1,M\xfcller,2\n", "", "", []string{"!encoding: windows-1252"}},
		"no sign of the mark":        {"id;name;n\n1;Ann;1.200\n", "", numbers, []string{"!decimal_mark"}},
		"the mark given":             {"id;name;n\n1;Ann;1.200\n", "", numbers + ", decimal_mark: point", []string{`1 "Ann" 1.200`}},
		"a firm named Total":         {"name,id,n\nTotal,1,2\nShell,2,3\nTotal,3,5\n", "", "", []string{`"1" "Total" "2"`, `"2" "Shell" "3"`, "!row of totals"}},
		"units below the header":     {"id,name,n\n,,kg\n1,Ann,2\n2,Bo,3\n", "", "", []string{`"1" "Ann" "2"`, `"2" "Bo" "3"`, "!row of units"}},
		"a point in another column":  {"id;name;n\n1;14.30;1.200\n2;09.15;2,750\n", "", numbers, []string{"!decimal_mark", "!decimal_mark"}},
		"a mark for each column":     {"n;name;id\n1.200;14.30;1\n0,5;09.15;2\n", "", numbers, []string{`1 "14.30" 1200`, `2 "09.15" 0.5`}},
		"a subtotal":                 {"name,id,n\nAnn,1,2\nSubtotal,1,2 €\nBo,2,3\n", "", "", []string{`"1" "Ann" "2"`, `"2" "Bo" "3"`, "!row of totals"}},
		"a total with a month":       {"name,id,n\nAnn,1,2\nSumme Januar,,2\nTotal Energies,2,3\n", "", "", []string{`"1" "Ann" "2"`, `"2" "Total Energies" "3"`, "!row of totals"}},
		"a first row with no number": {"id,name,n\na,Ann,due\nb,Bo,2\nc,Cy,3\n", "", "", []string{`"a" "Ann" "due"`, `"b" "Bo" "2"`, `"c" "Cy" "3"`}},
		"the same with no header":    {"a,Ann,due\nb,Bo,2\nc,Ann,3\n", "", "columns: position", []string{`"a" "Ann" "due"`, `"b" "Bo" "2"`, `"c" "Ann" "3"`}},
		"words alone, no header":     {"id,Ann,ok\nb,Ann,bad\n", "", "", []string{`"id" "Ann" "ok"`, `"b" "Ann" "bad"`}},
		"no header, as told":         {"a,Ann,due\nb,Bo,2\nid,name,n\n", "", "columns: no-header", []string{`"a" "Ann" "due"`, `"b" "Bo" "2"`, `"id" "name" "n"`}},
		"totals that are not last":   {"name,id,n\nAnn,1,2\nTotal,1,2\nname,id,n\nBo,2,3\n", "", "totals: skip", []string{`"1" "Ann" "2"`, `"2" "Bo" "3"`}},
		"a column twice":             {"id,name,n,n\n1,Ann,2,3\n", "", "", []string{`!"n" twice`}},
		"a mark before a quoted one": {"\uFEFF\"id\";\"name\";\"n\"\n1;\" Ann \";2\n", "", numbers, []string{`1 " Ann " 2`}},
	} {
		t.Run(name, func(t *testing.T) {
			newChain(t, c.content, c.spout, "type: parse, with: {format: csv, fields: [id, name, n], "+c.options+"}").expect(c.want...)
		})
	}
}

func TestCSVOfOneColumn(t *testing.T) {
	t.Parallel()
	newChain(t, "n\n12,5\n1.200\n", "", "type: parse, with: {format: csv, fields: [n], types: {n: decimal}}").expect("12.5", "1200")
	newChain(t, "Fruit\n\nword\nplum\n", "", "type: parse, with: {format: csv, fields: [word]}").expect(`"plum"`)
	newChain(t, "apple\nword\nplum\n", "", "type: parse, with: {format: csv, fields: [word]}").expect(`"plum"`, "!above the file's header")
}

func TestDecimalCommasAreNoSeparators(t *testing.T) {
	t.Parallel()
	newChain(t, "Ann;1,5\nBo;2,5\n", "", "type: parse, with: {format: csv, fields: [name, n], types: {n: decimal}}").expect(`"Ann" 1.5`, `"Bo" 2.5`)
}

func TestJSONStringsFollowTheParsersOptions(t *testing.T) {
	t.Parallel()
	newChain(t, `{"at":"2026-07-01 12:00:00","n":"1.200","id":12345678901234567890.5}`, "",
		"type: parse, with: {format: json, fields: [at, n, id], types: {id: text}, timezone: Europe/Berlin, decimal_mark: comma}",
		"type: map, with: {fields: {at: date(at), n: decimal(n), id: id}}").expect(`"2026-07-01T12:00:00+02:00" 1200 "12345678901234567890.5"`)
}

func TestAPartOfACellKeepsItsDecimalMark(t *testing.T) {
	t.Parallel()
	newChain(t, "id;price\n1;1.200 €\n2;12,50 €\n3;1,200 €\n", "", "type: parse, with: {format: csv, fields: [id, price]}",
		`type: map, with: {fields: {cut: 'replace(price, " €", "") * 2', respelled: 'float(replace(replace(trim(price, " €"), ".", ""), ",", "."))'}}`,
	).expect("2400 1200", "25.00 12.5", "2.400 1.2")
}

func TestJSONFilesNeedNotBeLines(t *testing.T) {
	t.Parallel()
	const parser = "type: parse, with: {format: json, fields: [n, items.0.sku], types: {n: decimal}}"
	var objects, many []string
	for n := range 40_000 {
		objects, many = append(objects, fmt.Sprintf(`{"n":%d.10,"items":[{"sku":"}{\\\""}]}`, n)), append(many, fmt.Sprintf(`%d.10 "}{\\\""`, n))
	}
	newChain(t, "["+strings.Join(objects, ",")+"]", "", parser).expect(many...)
	newChain(t, "[\n  {\n    \"n\": 1\n  },\n  7,\n  {\"n\": 2}\n]\n", "", parser).expect("1 null", "2 null", "!not an object")
	newChain(t, "{\n  \"n\": 1,\n  \"items\": [\n{\"n\": 9}]\n}\n{\n  \"n\": 2\n}", "", parser).expect("1 null", "2 null")
	newChain(t, "{\"n\":1,\"items\":[\n{\"n\":2}\n", "", parser).expect("2 null", "!not JSON")
}

func TestAContainersLongLinesAreJoined(t *testing.T) {
	t.Parallel()
	const cri, at = "type: parse, parallelism: 1, with: {format: cri}", "2026-07-01T12:00:0"
	c := newChain(t, at+"1Z stdout P {\"n\":\n"+at+"2Z stderr F err\n"+at+"3Z stdout P \n"+at+"4Z stdout F 2}\n"+at+"5Z stdout F\n", "", cri)
	c.expect(`"err" "`+at+`2Z" "stderr"`, `"{\"n\":2}" "`+at+`1Z" "stdout"`, `"" "`+at+`5Z" "stdout"`)
	appendTo(t, c.input, at+"6Z stdout P cut\n")
	c.expect("!only a part")
	docker := func(log string) string { return `{"log":"` + log + `","stream":"stdout","time":"` + at + "1Z\"}\n" }
	newChain(t, docker("a")+docker(`b\n`)+docker(`c\r\n`), "", cri).expect(`"ab" "`+at+`1Z" "stdout"`, `"c" "`+at+`1Z" "stdout"`)
}

func TestAFilesOrderTellsTheRepeatedHourApart(t *testing.T) {
	t.Parallel()
	paris, err := time.LoadLocation("Europe/Paris")
	check(t, err)
	parser := func(tasks int) string {
		return fmt.Sprintf("type: parse, parallelism: %d, with: {format: logfmt, fields: [t, n], types: {t: time, n: int}, timezone: Europe/Paris}", tasks)
	}
	const misread = "type: filter, with: {where: t.Unix() != n}"
	lines := func(from, to int64, step int64) (text string) {
		var all strings.Builder
		for n := from; n != to; n += step {
			fmt.Fprintf(&all, "t=%q n=%d\n", time.Unix(n, 0).In(paris).Format(time.DateTime), n)
		}
		return all.String()
	}
	turn := time.Date(2025, 10, 26, 1, 0, 0, 0, time.UTC).Unix()
	for name, content := range map[string]string{
		"each second":   lines(turn-9000, turn+9000, 1),
		"hourly":        lines(turn-3*3600, turn+3*3600, 3600),
		"a straggler":   lines(turn-7200, turn+10, 10) + lines(turn-5, turn+7195, 10),
		"two sensors":   lines(turn-7200, turn+7200, 900) + lines(turn-7200, turn+7200, 900),
		"within a pass": lines(turn-1800, turn+1800, 60),
	} {
		t.Run(name, func(t *testing.T) { newChain(t, content, "", parser(3), misread).expect() })
	}
	resumed := newChain(t, lines(turn-7200, turn+600, 600), "", parser(1), misread)
	resumed.expect()
	appendTo(t, resumed.input, lines(turn+600, turn+7200, 600))
	resumed.expect()

	const twice = "!came twice"
	newChain(t, lines(turn-5400, turn+6300, 3900), "", parser(1), misread).expect(twice, twice)
	newChain(t, lines(turn+4800, turn-6000, -1200), "", parser(1), misread).expect(slices.Repeat([]string{twice}, 6)...)
}

func TestAnOldLogsYearIsThatOfItsFile(t *testing.T) {
	t.Parallel()
	c := newChain(t, "Dec 31 23:59:59 web cron: a\nJan  1 00:00:01 web cron: b\n", "", "type: parse, with: {format: syslog, fields: [time], timezone: UTC}")
	written := time.Date(2024, 1, 1, 6, 0, 0, 0, time.UTC)
	check(t, os.Chtimes(c.input, written, written))
	c.expect(`"2023-12-31T23:59:59Z"`, `"2024-01-01T00:00:01Z"`)
}
