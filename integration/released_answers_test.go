package integration

// This file has the input of the topologies in testdata/released, and works out their results without gale.
// Releases have stored the first part of that input, so it must not change.

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A release processes the sales below salesWritten, and commits those below salesOwed while two sinks are locked.
const salesWritten, salesOwed, salesInAll = 60, 70, 120

var salesBegin = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type sale struct {
	id         int
	at         time.Time
	shop, word string
	// n is whole, and is missing where it is 0. x is in quarters, so that every way of adding it gives the same.
	n, x float64
}

func saleOf(id int) sale {
	pauses := time.Duration((id+60)/80) * time.Hour // before sales 20 and 100, so that sessions end
	return sale{id, salesBegin.Add(time.Duration(id)*97*time.Second + pauses), []string{"007", "2", "10"}[id%3],
		[]string{"wind", "rain", "snow", "wind", "Zürich"}[id%5], float64(id * 37 % 23 * 7 % 120), float64(id*13%17)*1.25 - 4.5}
}

// asRead gives a number as a CSV file does, which is as text, or as JSON does.
func asRead(format string, number any) any {
	text := fmt.Sprint(number)
	if format == "csv" {
		return text
	}
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func appendOrMake(t *testing.T, path, text string) {
	if _, err := os.Stat(path); err != nil {
		writeFile(t, path, text)
	} else {
		appendTo(t, path, text)
	}
}

// feedSales writes a header that has another order than the topology's fields, so a spout that forgets it gives wrong results.
func feedSales(t *testing.T, dir string, from, to int) {
	var csv, lines strings.Builder
	if from == 0 {
		csv.WriteString("word,x,n,shop,at,id\n")
	}
	for id := from; id < to; id++ {
		s := saleOf(id)
		cell, value := fmt.Sprint(s.n), fmt.Sprint(s.n)
		if s.n == 0 {
			cell, value = "", "null"
		}
		at := s.at.Format(time.RFC3339)
		fmt.Fprintf(&csv, "%s,%.2f,%s,%s,%s,%d\n", s.word, s.x, cell, s.shop, at, id)
		fmt.Fprintf(&lines, `{"id":%d,"at":%q,"shop":%v,"n":%s,"x":%.2f,"word":%q,"tags":["a",{"b":true}]}`+"\n", id, at, asRead("json", s.shop), value, s.x, s.word)
	}
	appendOrMake(t, filepath.Join(dir, "events.csv"), csv.String())
	appendOrMake(t, filepath.Join(dir, "events.jsonl"), lines.String())
}

func logLine(n int) string { return fmt.Sprintf("line %d of the log", n) }

// feedLog appends ten lines to a file, as one more gzip member if its name says so.
func feedLog(t *testing.T, dir, name string, first int) {
	var text, packed bytes.Buffer
	for n := range 10 {
		fmt.Fprintln(&text, logLine(first+n))
	}
	if strings.HasSuffix(name, ".gz") {
		packer := gzip.NewWriter(&packed)
		_, err := text.WriteTo(packer)
		check(t, cmp.Or(err, packer.Close()))
		text = packed
	}
	appendOrMake(t, filepath.Join(dir, name), text.String())
}

func logRows(count int) []fields {
	return numbered(count, func(n int) fields { return fields{"line": logLine(n)} })
}

func idRows(count int) []fields {
	return numbered(count, func(id int) fields { return fields{"id": id, "word": saleOf(id).word} })
}

// countRows is each shop's running total.
func countRows(format string, count int) []fields {
	return numbered(count, func(id int) fields { return fields{"shop": asRead(format, saleOf(id).shop), "count": id/3 + 1} })
}

func salesWhere(sales []sale, keep func(sale) bool) []sale {
	return slices.DeleteFunc(slices.Clone(sales), func(s sale) bool { return !keep(s) })
}

func salesIn(sales []sale, start time.Time) []sale {
	return salesWhere(sales, func(s sale) bool { return !s.at.Before(start) && s.at.Before(start.Add(time.Hour)) })
}

func windowRow(shop any, start, end time.Time, sales []sale) fields {
	var words []string
	columns := map[string][]float64{"n": nil, "x": nil}
	for _, s := range sales {
		words, columns["x"] = append(words, s.word), append(columns["x"], s.x)
		if s.n != 0 {
			columns["n"] = append(columns["n"], s.n)
		}
	}
	slices.Sort(words)
	row := fields{"start": start, "end": end, "shop": shop, "rows": len(sales), "first_word": words[0], "words": len(slices.Compact(words))}
	for name, values := range columns {
		slices.Sort(values)
		var sum float64
		for _, v := range values {
			sum += v
		}
		rank := func(percent int) float64 { return values[(percent*len(values)+99)/100-1] }
		for suffix, value := range (fields{"count": len(values), "sum": sum, "mean": sum / float64(len(values)), "min": values[0], "max": rank(100),
			"median": rank(50), "p90": rank(90), "distinct": len(slices.Compact(slices.Clone(values)))}) {
			row[name+"_"+suffix] = value
		}
	}
	return row
}

func joinRows(format string, start time.Time, sales []sale) (rows []fields) {
	ids := func(word string) (all []any) {
		for _, s := range salesWhere(sales, func(s sale) bool { return s.word == word }) {
			all = append(all, asRead(format, s.id))
		}
		if all == nil {
			return []any{nil}
		}
		return all
	}
	for _, left := range ids("wind") {
		for _, right := range ids("rain") {
			if left != nil || right != nil {
				rows = append(rows, fields{"start": start, "shop": asRead(format, sales[0].shop), "id": left, "other": right})
			}
		}
	}
	return rows
}

// shopRows is what the bolts give for one shop's sales, by kind of bolt.
func shopRows(format string, sales []sale) outputs {
	o, shop := outputs{}, asRead(format, sales[0].shop)
	for start := salesBegin.Add(-time.Hour); start.Before(salesBegin.Add(12 * time.Hour)); start = start.Add(20 * time.Minute) {
		in := salesIn(sales, start)
		if len(in) == 0 {
			continue
		}
		row := windowRow(shop, start, start.Add(time.Hour), in)
		o["sliding"] = append(o["sliding"], row)
		if start.Minute() == 0 {
			o["tumbling"], o["join"] = append(o["tumbling"], row), append(o["join"], joinRows(format, start, in)...)
		}
	}
	const gap = 15 * time.Minute
	for first, end := 0, 1; end <= len(sales); end++ {
		last := sales[end-1].at
		if end == len(sales) || sales[end].at.Sub(last) > gap {
			o["sessions"], first = append(o["sessions"], windowRow(shop, sales[first].at, last.Add(gap), sales[first:end])), end
		}
		for kind, slide := range map[string]int{"eights": 8, "fours": 4} {
			if in := sales[max(end-8, 0):end]; end%slide == 0 {
				o[kind] = append(o[kind], windowRow(shop, in[0].at, last, in))
			}
		}
	}
	return o
}

func topRows(tumbling []fields) (rows []fields) {
	for _, row := range tumbling {
		rank := 1
		for _, other := range tumbling {
			if other["start"] == row["start"] && other["n_sum"].(float64) > row["n_sum"].(float64) {
				rank++
			}
		}
		if rank <= 2 {
			rows = append(rows, maps.Clone(row))
			rows[len(rows)-1]["rank"] = rank
		}
	}
	return rows
}

// storedResults is all that testdata/released/stored gives, over both runs, once its rejected tuples have been resent.
func storedResults() outputs {
	o := outputs{"out/logs.jsonl": logRows(70), "sinks/ids.jsonl": idRows(salesInAll), "out/greeted.jsonl": {{"line": "guest", "value": "hej"}},
		"out/divided.jsonl": numbered(salesInAll, func(id int) fields {
			s := saleOf(id)
			return fields{"id": id, "time": s.at, "x": s.x, "word": s.word, "tags": []any{"a", fields{"b": true}}}
		})}
	for format, script := range map[string]string{"csv": "python", "json": "javascript"} {
		path := func(kind string) string { return "out/" + format + "-" + kind + ".jsonl" }
		for first := range 3 {
			var sales []sale
			var ids []int
			for id := first; id < salesInAll; id += 3 {
				sales, ids = append(sales, saleOf(id)), append(ids, id)
			}
			for kind, rows := range shopRows(format, sales) {
				o[path(kind)] = append(o[path(kind)], rows...)
			}
			o["out/"+script+".jsonl"] = append(o["out/"+script+".jsonl"], fields{"shop": asRead(format, sales[0].shop), "ids": ids,
				"first": fields{"raw": []byte{255}, "list": []any{1.5, nil, true, 1<<60 + 1}, "word": sales[0].word}})
		}
		o[path("top")], o[path("count")] = topRows(o[path("tumbling")]), countRows(format, salesInAll)
		o[path("prices")] = []fields{{"sku": "a", "price": 1}, {"sku": "b", "price": 2.5}, {"sku": "c, d", "price": 0.25}, {"sku": "e", "price": 4}}
	}
	return o
}

// A release processes the ledger's numbers below entriesStored.
const entriesStored, entriesInAll = 70, 100

// ledgerResults is what testdata/released/ledger gives over both runs, but for its quartile.
func ledgerResults() outputs {
	minute := func(n int) time.Time { return salesBegin.Add(time.Duration(n) * time.Minute) }
	every := func(first, end, step int) (all []int) {
		for n := first; n < min(end, entriesInAll); n += step {
			all = append(all, n)
		}
		return all
	}
	return outputs{
		"out/journal.*.jsonl": numbered(entriesInAll, func(n int) fields {
			return fields{"n": n, "owner": fmt.Sprint("owner", n%3), "branch": n % 2, "at": minute(n)}
		}),
		"out/reminders.jsonl": numbered(entriesInAll, func(n int) fields { return fields{"at": minute(n + 10)} }),
		"out/spans.jsonl":     numbered(3, func(i int) fields { return fields{"start": minute(45 * i), "numbers": every(45*i, 45*i+45, 1)} }),
		"out/accounts.jsonl": numbered(6, func(first int) fields {
			all, total, digits, halves := every(first, entriesInAll, 6), 0, map[string]int{}, map[int]int{}
			for _, n := range all {
				total += n
				digits[strconv.Itoa(n%10)]++
				halves[n/30]++
			}
			var slots []string
			for half := range len(halves) {
				slots = append(slots, fmt.Sprint(half/2, half%2 == 1, halves[half]))
			}
			return fields{"owner": fmt.Sprint("owner", first%3), "branch": first % 2, "total": total, "digits": digits, "slots": slots,
				"latest": all[len(all)-8:], "lasting": first + 1, "expired": true, "registered": true,
				"profile": fields{"small": -8, "large": uint64(1<<64 - 1), "half": 0.5, "flag": true, "label": "Zürich", "raw": []byte{0, 255},
					"opened": minute(first).Add(1), "pair": []int{first, -1}, "list": []string{"a", ""}, "map": fields{"k": 2.25},
					"some": first, "none": nil, "address": "192.0.2.1", "badge": nil}}
		}),
	}
}
