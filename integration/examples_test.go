package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// expectExample runs one from a folder that has its data, and compares the rows that it prints in any order.
func expectExample(t *testing.T, dir, name string, wanted ...string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "examples", name, "topology.yaml"))
	check(t, err)
	output := shell(t, dir, []string{inPath(filepath.Dir(galeBinary(t))), "topology=" + path}, `gale run "$topology" 2>/dev/null`)
	got := strings.Split(strings.TrimSpace(output), "\n")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(wanted))) {
		t.Errorf("got %d rows, want %d:\n%.1500s\nwant\n%.1500s", len(got), len(wanted), got, slices.Sorted(slices.Values(wanted)))
	}
}

func TestTheSSHExample(t *testing.T) {
	t.Parallel()
	expectExample(t, "..", "ssh", `{"alert":"attack","address":"203.0.113.7","since":"2026-03-14T09:00:00Z"}`,
		`{"alert":"attack","address":"203.0.113.7","since":"2026-03-14T11:00:00Z"}`, `{"alert":"break-in","address":"198.51.100.23","user":"backup","failures":4}`)
}

func TestTheQueryExample(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../examples/access-log/access.log")
	check(t, err)
	hits, bytes := map[string]int{}, map[string]int{}
	for _, found := range regexp.MustCompile(`(?m)" (\d+) (\d+|-) ".*" ".*"\r?$`).FindAllStringSubmatch(string(text), -1) {
		size, _ := strconv.Atoi(found[2])
		hits[found[1]], bytes[found[1]] = hits[found[1]]+1, bytes[found[1]]+size
	}
	printed := shell(t, "..", []string{inPath(filepath.Dir(galeBinary(t)))}, "gale run examples/query/topology.yaml 2>/dev/null")
	last := map[int][2]int{}
	for _, row := range printedTuples[struct{ Status, Hits, Bytes int }](t, printed) {
		last[row.Status] = [2]int{row.Hits, row.Bytes}
	}
	for status, got := range last {
		if key := strconv.Itoa(status); got != [2]int{hits[key], bytes[key]} || len(last) != len(hits) {
			t.Errorf("status %d has %v, and the log has %d hits and %d bytes", status, got, hits[key], bytes[key])
		}
	}
	if len(last) == 0 {
		t.Error("it has printed nothing")
	}
}

func TestTheShopExample(t *testing.T) {
	t.Parallel()
	expectExample(t, "..", "shop", `{"unpaid":"A3","amount":250.00}`, `{"unpaid":"A5","amount":74.50}`,
		`{"start":"2026-03-07T00:00:00-05:00","end":"2026-03-08T00:00:00-05:00","orders":3,"revenue":20.09}`,
		`{"start":"2026-03-08T00:00:00-05:00","end":"2026-03-09T00:00:00-04:00","orders":3,"revenue":5.25}`,
		`{"start":"2026-03-09T00:00:00-04:00","end":"2026-03-10T00:00:00-04:00","orders":1,"revenue":12.00}`)
}

func TestTheShopExampleAgreesWithABatchJob(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("America/New_York")
	check(t, err)
	type line struct {
		written time.Time
		text    string
	}
	random, files, days := rand.New(rand.NewPCG(1, 2)), map[string][]line{}, map[time.Time][2]int{}
	seconds := func(most int) time.Duration { return time.Duration(random.IntN(most)) * time.Second }
	write := func(file, id string, at time.Time, rest string) {
		for range 1 + random.IntN(10)/9 {
			files[file] = append(files[file], line{at.Add(seconds(60)), id + "," + at.Format(time.RFC3339) + rest})
		}
	}
	var wanted []string
	for n := range 10_000 {
		id, at, cents := fmt.Sprint("A", n), time.Date(2026, 10, 30, 0, 0, 30*n, 0, time.UTC), 1+random.IntN(9999)
		amount, wait := fmt.Sprintf("%d.%02d", cents/100, cents%100), seconds(1200)
		if write("orders", id, at, ","+amount); wait < 18*time.Minute {
			write("payments", id, at.Add(wait), "")
		}
		if wait > 15*time.Minute {
			wanted, cents = append(wanted, fmt.Sprintf(`{"unpaid":%q,"amount":%s}`, id, amount)), 0
		}
		year, month, date := at.In(zone).Date()
		day := time.Date(year, month, date, 0, 0, 0, 0, zone)
		days[day] = [2]int{days[day][0] + 1, days[day][1] + cents}
	}
	for day, sums := range days {
		wanted = append(wanted, fmt.Sprintf(`{"start":%q,"end":%q,"orders":%d,"revenue":%d.%02d}`,
			day.Format(time.RFC3339), day.AddDate(0, 0, 1).Format(time.RFC3339), sums[0], sums[1]/100, sums[1]%100))
	}
	dir := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(dir, "examples", "shop"), 0o700))
	for file, header := range map[string]string{"orders": "id,time,amount", "payments": "id,time"} {
		slices.SortFunc(files[file], func(a, b line) int { return a.written.Compare(b.written) })
		lines := []string{header}
		for _, l := range files[file] {
			lines = append(lines, l.text)
		}
		writeFile(t, filepath.Join(dir, "examples", "shop", file+".csv"), strings.Join(lines, "\r\n"))
	}
	expectExample(t, dir, "shop", wanted...)
}

func TestListsAreFlattenedAndRepeatsDropped(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, `name: tags
spouts: [{id: lines, type: file, with: {paths: ["${ENV-DIR}/in.txt"]}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [post, tags]}}
  - {id: posts, type: dedupe, parallelism: 3, with: {by: [post]}}
  - {id: tags, type: flatten, with: {field: tags}}
  - {id: count, type: count, with: {by: [tags], expiry: 1d}}
  - {id: out, type: file, with: {path: "${ENV-DIR}/out.jsonl"}}
streams: [{from: lines, to: parse}, {from: parse, to: posts}, {from: posts, to: tags}, {from: tags, to: count}, {from: count, to: out}]
`)
	writeFile(t, f.path("in.txt"), `{"post":1,"tags":["a","b"]}`+"\n"+`{"post":2,"tags":[]}`+"\n"+`{"post":3}`+"\n"+`{"post":4,"tags":"a"}`+"\n")
	f.gale("run", "--data-dir", f.path("data")).ok()
	appendTo(t, f.path("in.txt"), `{"post":1,"tags":["a"]}`+"\n"+`{"post":5,"tags":["b"]}`+"\n")
	f.gale("run", "--data-dir", f.path("data")).ok()
	if got := linesIn(f.path("out.jsonl")); !slices.Equal(got, []string{`{"tags":"a","count":1}`, `{"tags":"b","count":1}`, `{"tags":"b","count":2}`}) {
		t.Errorf("it wrote %s", got)
	}
	expectText(t, runGale(t, nil, "rejected", "tags", "--data-dir", f.path("data")).ok(), "is not a list")
}
