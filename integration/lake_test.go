package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/node/api"
)

func filesIn(t *testing.T, folder, suffix string) (paths []string) {
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error { // there is none at first
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// numbersInFiles returns the first cell of each row of a folder's CSV files, which must be whole.
func numbersInFiles(t *testing.T, folder string) (numbers []int) {
	for _, path := range filesIn(t, folder, ".csv") {
		text, err := os.ReadFile(path)
		check(t, err)
		rows, headed := strings.CutPrefix(string(text), "n,group\n")
		if !headed || !strings.HasSuffix(rows, "\n") {
			t.Fatalf("%s is not whole: %.100q", path, text)
		}
		for row := range strings.Lines(rows) {
			n, err := strconv.Atoi(strings.Split(row, ",")[0])
			check(t, err)
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func exactJSON(t *testing.T, line string) (value map[string]any) {
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	check(t, decoder.Decode(&value))
	return value
}

func TestDuckDBAndArrowReadWhatTheFileBoltWrites(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, `
spouts: [{id: lines, type: file, with: {paths: "${ENV-DIR}/in.jsonl"}}]
bolts:
  - {id: parse, type: parse, with: {format: json, fields: [id, at, who, price, ratio, ok, tags, nested, later], types: {at: time, price: decimal}}}
  - {id: parquet, type: file, with: {path: "${ENV-DIR}/out/day={at:2006-01-02}/events.parquet", timezone: Asia/Tokyo}}
  - {id: csv, type: file, with: {path: "${ENV-DIR}/csv/name={who}/", format: csv}}
  - {id: one, type: file, with: {path: "${ENV-DIR}/one.csv", format: csv, verbatim: true}}
  - {id: count, type: aggregate, with: {by: [ok], fields: {rows: count()}}}
  - {id: changes, type: file, with: {path: "${ENV-DIR}/changes/", format: parquet, changes: true}}
streams: [{from: lines, to: parse}, {from: parse, to: parquet}, {from: parse, to: csv}, {from: parse, to: one}, {from: parse, to: count}, {from: count, to: changes}]`)
	writeFile(t, f.path("in.jsonl"), `{"id":1,"at":"2026-03-01T14:59:59.5Z","who":"../..","price":"-12345678901234567890.125","ratio":1,"ok":true,"tags":[1,null],"nested":{"a":[1]}}
{"id":2,"at":"2026-03-01T15:00:00Z","who":"=1+1, \"zoë\"\n","price":"0.10","ratio":2,"ok":true,"tags":[],"nested":[2]}
{"id":3,"at":"2026-03-01T15:00:01Z"}
`)
	f.gale("run").ok()
	expectDuckDB(t, fmt.Sprintf(`SELECT id, day, "at"::text, who, price, ratio, ok, tags, nested, later FROM '%s/out/*/*.parquet' ORDER BY id`, f.dir),
		`[1, "2026-03-01", "2026-03-01 14:59:59.5+00", "../..", "-12345678901234567890.125000000", 1, true, [1, null], "{\"a\":[1]}", null]`,
		`[2, "2026-03-02", "2026-03-01 15:00:00+00", "=1+1, \"zoë\"\n", "0.100000000", 2, true, [], "[2]", null]`,
		`[3, "2026-03-02", "2026-03-01 15:00:01+00", null, null, null, null, null, null, null]`)
	expectText(t, lakeTool(t, "arrow", f.path("out")), "3 id: int64", "at: timestamp[us, tz=UTC]", "price: decimal128(38, 9)", "tags: list<element: int64>")
	expectDuckDB(t, fmt.Sprintf(`SELECT a.name, a.who, b.who, a.price, a.nested FROM read_csv('%[1]s/csv/*/*.csv', all_varchar = true) a
		JOIN read_csv('%[1]s/one.csv', all_varchar = true) b USING (id) ORDER BY id`, f.dir),
		`["../..", "../..", "../..", "-12345678901234567890.125", "{\"a\":[1]}"]`,
		`["=1+1, \"zoë\"\n", "'=1+1, \"zoë\"\n", "=1+1, \"zoë\"\n", "0.10", "[2]"]`,
		`[null, null, null, null, null]`)

	// Columns widen, and the folder's files still read together.
	writeFile(t, f.path("in.jsonl"), `{"id":4,"at":"2026-03-02T00:00:00Z","price":"0.0000000001","ratio":2.5,"ok":true,"later":7}`)
	run := f.gale("run")
	run.ok()
	expectText(t, run.stderr, "ratio from int to float")
	expectDuckDB(t, fmt.Sprintf(`SELECT price::text, ratio, later FROM '%s/out/day=2026-03-02/*.parquet' WHERE ok ORDER BY id`, f.dir),
		`["0.100000000000000000", 2.0, null]`, `["0.000000000100000000", 2.5, 7]`)
	expectDuckDB(t, fmt.Sprintf(`SELECT DISTINCT typeof(revision), revoked FROM '%s/changes/*.parquet'`, f.dir), `["BIGINT", false]`)

	yaml, err := os.ReadFile(f.file)
	check(t, err)
	for _, c := range []struct{ from, to, want string }{
		{", changes: true", "", "changes: true"},
		{"/in.jsonl", "/csv/**/part-*.csv", "would read back"},
		{"{who}", "{whom}", `"whom"`},
		{"2006-01-02", "yyyy-MM-dd", "no Go time layout"},
		{"timezone: Asia/Tokyo", "roll: 100", "roll takes a time"},
		{"${ENV-DIR}/csv/", "gs://bucket/", "s3://"},
		{"${ENV-DIR}/csv/", "s3://{who}/", "bucket"},
	} {
		writeFile(t, f.file, strings.Replace(string(yaml), c.from, c.to, 1))
		f.gale("check").fails(c.want)
	}
}

func TestTheFileSpoutReadsWhatArrowAndDuckDBWrite(t *testing.T) {
	t.Parallel()
	f := newLocalFolder(t, `
spouts: [{id: rows, type: file, parallelism: 2, with: {paths: "${ENV-DIR}/in/*"}}]
bolts: [{id: out, type: print}]
streams: [{from: rows, to: out}]`)
	writeFile(t, f.path("in/_SUCCESS"), "")
	want := strings.Split(lakeTool(t, "write", f.path("in")), "\n")
	files, seen := len(filesIn(t, f.path("in"), ".parquet")), make([]int, len(want))
	for line := range strings.Lines(f.gale("run").ok()) {
		got := exactJSON(t, line)
		n, _ := got["n"].(json.Number).Int64()
		if seen[n]++; !reflect.DeepEqual(got, exactJSON(t, want[n])) {
			t.Fatalf("it read\n%swant\n%s", line, want[n])
		}
	}
	if files != 9 || slices.Min(seen) != files || slices.Max(seen) != files {
		t.Errorf("of %d files, each row came from %d to %d times", files, slices.Min(seen), slices.Max(seen))
	}

	// A file that is still being written is read once it is whole.
	whole, err := os.ReadFile(f.path("in/plain.parquet"))
	check(t, err)
	growing := writeFile(t, f.path("spool/none=7/a.parquet"), string(whole[:len(whole)/2]))
	writeFile(t, f.path("spool/day=8/b.parquet"), "this is something else")
	writeFile(t, f.path("spool/day=9/c.parquet"), string(whole))
	r := startTrial(t, fmt.Sprintf("type: file, with: {paths: '%s/spool/**/*.parquet', follow: true, fields: [N, none]}", f.dir))
	r.await(`{"N":299,"none":null}`)
	appendTo(t, growing, string(whole[len(whole)/2:]))
	r.await(`{"N":299,"none":"7"}`)
	r.stop(600, "b.parquet cannot be read", "it is no Parquet file")
}

// numbersTo is a topology that writes a file's numbers to a bolt with these options.
func numbersTo(input, with string) string {
	return fmt.Sprintf(`
spouts: [{id: lines, type: file, with: {paths: '%s'}}]
bolts: [{id: number, type: map, with: {fields: {n: int(line), group: int(line) %% 3}}}, {id: sink, type: file, parallelism: 2, with: %s}]
streams: [{from: lines, to: number}, {from: number, to: sink}]`, input, with)
}

func TestRowsThatWaitForTheirFileOutlastEveryChange(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	p := &pipeline{node: c.nodes[0], folder: t.TempDir()}
	t.Cleanup(func() {
		for _, n := range c.nodes {
			n.crash() // before the folder is removed
		}
	})
	writeFile(t, p.path("in.log"), "")
	yaml := strings.Replace(numbersTo(p.path("in.log"), fmt.Sprintf("{path: '%s/out/{group}/n.csv', roll: 1h}", p.folder)), "parallelism: 2", "parallelism: 2, on: any", 1)
	p.submit("sink", "config: {topology.workers: 3}"+yaml)
	arrived := func() ([]int, error) { return numbersInFiles(t, p.path("out")), nil }
	// hold feeds some numbers, and waits until they have committed and not been written.
	hold := func() {
		t.Helper()
		acked := componentOf(p.awaitStatus("sink", allRunning), "lines").Acked
		p.feedMore(600)
		p.awaitStatus("sink", func(s api.Status) error {
			if now := componentOf(s, "lines").Acked; now < acked+600 {
				return fmt.Errorf("%d are acked, after %d", now, acked)
			}
			return nil
		})
		if written := len(numbersInFiles(t, p.path("out"))); written != p.fed-600 {
			t.Fatalf("%d of %d numbers are written before their time", written, p.fed)
		}
	}
	change := func(args ...string) {
		t.Helper()
		p.gale(args...).ok()
		p.await(arrived, true)
	}

	hold()
	p.gale("savepoint", "sink", "held").ok()
	change("rebalance", "sink", "-e", "sink=1")
	if files := filesIn(t, p.path("out"), ".csv"); len(files) > 6 {
		t.Errorf("two tasks made %d files in three folders", len(files))
	}
	change("rewind", "sink", "--to", "held", "--allow-duplicates") // which held rows that have been written since
	hold()
	change("swap", "sink", writeFile(t, p.path("sink/topology.yaml"), "config: {topology.workers: 3}"+strings.Replace(yaml, "1h", "2h", 1)))
	hold()
	p.gale("kill", "sink").ok("no tuple left in flight")
	if written := len(numbersInFiles(t, p.path("out"))); written != p.fed {
		t.Errorf("%d of %d numbers are written after the kill", written, p.fed)
	}
	p.submit("sink", "config: {topology.workers: 3}"+yaml)
	hold()
	status := p.awaitStatus("sink", allRunning)
	lost := slices.IndexFunc(c.nodes, func(n *node) bool {
		return n != p.node && slices.ContainsFunc(status.Workers, func(w api.Worker) bool { return w.Node == n.id })
	})
	c.nodes[lost].crash()
	p.await(arrived, true)
}

// killAtRandom runs a topology that follows its input, with kill -9 at random moments, while a reader takes its files away.
func killAtRandom(t *testing.T, env []string, path string, take func(to string) error) {
	p := &pipeline{node: &node{t: t}, folder: t.TempDir()}
	writeFile(t, p.path("in.log"), "")
	yaml := strings.Replace(numbersTo(p.path("in.log"), fmt.Sprintf("{path: '%s', roll: 100ms}", path)), "in.log'", "in.log', follow: true", 1)
	args := []string{"run", writeFile(t, p.path("t.yaml"), yaml), "--data-dir", p.path("data")}
	arrived := func() ([]int, error) {
		err := take(p.path("taken"))
		return numbersInFiles(t, p.path("taken")), err
	}
	for round := range 5 {
		var r trial
		eventually(t, func() error { // until it has written something
			if r.cmd == nil {
				r = startLogged(t, galeCommand(t.Context(), t, env, args...))
			}
			before := len(numbersInFiles(t, p.path("taken")))
			p.feedMore(100)
			if numbers, err := arrived(); err != nil || len(numbers) == before {
				return fmt.Errorf("nothing has come: %w\n%s", err, r.await(""))
			}
			return nil
		})
		for until := time.Now().Add(rand.N(300 * time.Millisecond)); time.Now().Before(until); time.Sleep(5 * time.Millisecond) {
			p.feedMore(20)
		}
		if round == 4 {
			p.await(arrived, true)
			p.feedMore(300)
			p.await(arrived, true)
			r.stop(0)
			return
		}
		check(t, r.cmd.Process.Kill())
		_ = r.cmd.Wait() // a signal is no success
		_, _ = arrived() // the next round tries again
	}
}

func TestEachRowIsInOneFileThroughKillsWhileAReaderMovesThem(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	killAtRandom(t, nil, out+"/g={group}/n.csv", func(to string) error {
		for _, path := range filesIn(t, out, ".csv") {
			text, err := os.ReadFile(path)
			check(t, err)
			check(t, os.Remove(path))
			if _, err := os.Stat(to + strings.TrimPrefix(path, out)); err == nil {
				t.Fatalf("%s has appeared again", path)
			}
			writeFile(t, to+strings.TrimPrefix(path, out), string(text))
		}
		return nil
	})
	if left := filesIn(t, out, ".tmp"); len(left) > 0 {
		t.Errorf("it left %s", left)
	}
}

func gzipped(t *testing.T, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	check(t, errors.Join(err, w.Close()))
	return packed.String()
}

func TestS3(t *testing.T) {
	t.Parallel()
	s := startObjectStore(t)

	t.Run("each row is in one object through kills and cut connections", func(t *testing.T) {
		proxy, cuts := s.cutting(t, 12_000)
		killAtRandom(t, s3Env(proxy.address), "s3://lake/killed/g={group}/n.csv", func(to string) error { return s.take(t, "killed/", ".csv", to) })
		if check(t, s.noUploads(t, "killed/")); cuts.Load() == 0 {
			t.Error("no connection was cut")
		}
	})

	t.Run("Parquet goes both ways", func(t *testing.T) {
		f := newLocalFolder(t, `
spouts: [{id: lines, type: file, with: {paths: "${ENV-DIR}/in.txt"}}]
bolts:
  - {id: number, type: map, with: {fields: {n: int(line), noise: sha512(line), odd: 'int(line) == 0 ? "a b+c&d/é%" : "x"'}}}
  - {id: sink, type: file, with: {path: "s3://lake/wide/odd={odd}/n.parquet"}}
streams: [{from: lines, to: number}, {from: number, to: sink}]`)
		const rows = 80_000 // which make an object of several parts
		writeFile(t, f.path("in.txt"), numberedLines(rows))
		f.env = append(f.env, s3Env(s.address())...)
		f.gale("run").ok()
		proxy, cuts := s.cutting(t, 2<<20)
		f.env = append(f.env, s3Env(proxy.address)...)
		writeFile(t, f.file, `
spouts: [{id: rows, type: file, with: {paths: "s3://lake/wide/"}}]
bolts: [{id: sink, type: file, with: {path: "${ENV-DIR}/back/n.parquet"}}]
streams: [{from: rows, to: sink}]`)
		if f.gale("run").ok(); cuts.Load() == 0 {
			t.Error("no connection was cut")
		}
		check(t, s.take(t, "wide/", ".parquet", f.path("taken")))
		expectDuckDB(t, fmt.Sprintf(`SELECT count(*), count(DISTINCT n), sum(n), min(odd) FROM '%[1]s/taken/*/*.parquet' JOIN '%[1]s/back/*.parquet' USING (n, noise, odd)`, f.dir),
			fmt.Sprintf(`[%d, %[1]d, %d, "a b+c&d/é%%"]`, rows, rows*(rows-1)/2))
		writeFile(t, f.file, "spouts: [{id: rows, type: file, with: {paths: 's3://lake/none/*.log'}}]")
		f.gale("run").fails("no file matches s3://lake/none/*.log")
	})

	t.Run("a followed prefix gives each line once, and a backup comes back", func(t *testing.T) {
		proxy, cuts := s.cutting(t, 600_000)
		env := append(s3Env(proxy.address), "GALE_TOKEN="+strings.TrimSpace(runGale(t, nil, "token", "--new").ok()))
		folder := t.TempDir()
		p := &pipeline{node: loneNode(t, env...), folder: folder}
		rows := func(count int) string {
			text := "padding;n\n"
			for ; count > 0; count, p.fed = count-1, p.fed+1 {
				text += fmt.Sprintf("\"two\r\nlines %0400d\";%d\r\n", 0, p.fed)
			}
			return text
		}
		for i := range 1010 { // more than a page
			s.put(t, fmt.Sprintf("in/m/%04d.skipped", i), "")
		}
		growing := rows(3000)
		s.put(t, "in/z.csv", growing)
		s.put(t, "in/_temporary/y.csv", "n\n-1\n")
		p.submit("source", fmt.Sprintf(`
spouts: [{id: source, type: file, parallelism: 2, with: {paths: 's3://lake/in/**/*.csv*'}}]
bolts: [{id: parse, type: parse, with: {format: csv, fields: [n, padding]}}, {id: out, type: file, with: {path: '%s'}}]
streams: [{from: source, to: parse}, {from: parse, to: out}]`, p.path("out.jsonl")))
		arrived := p.numbersIn("n")
		p.killWorkers()
		p.await(arrived, true)

		s.put(t, "in/a.csv.gz", gzipped(t, rows(500)))
		s.put(t, "in/z.csv", growing+strings.TrimPrefix(rows(10), "padding;n\n"))
		p.await(arrived, true)
		p.gale("rebalance", "source", "-e", "source=1").ok()
		proxy.target.Store(new("127.0.0.1:" + strconv.Itoa(s.port+portsPerNode-1)))
		s.put(t, "in/a.csv.gz", gzipped(t, rows(600)))
		p.killWorkers()
		p.awaitStatus("source", func(s api.Status) error { return expectIn(asJSON(s), "list s3://lake/in/") })
		proxy.target.Store(new(s.address()))
		p.await(arrived, true)

		p.gale("deactivate", "source").ok()
		runGale(t, append(env, "GALE_DATA_DIR="+p.dir), "backup", "s3://lake/backups/one").ok("Wrote s3://lake/backups/one")
		p.crash()
		s.put(t, "in/b.csv", rows(5))
		p.node = loneNode(t, env...)
		env = append(env, "GALE_DATA_DIR="+p.dir)
		runGale(t, env, "restore", "s3://lake/backups/none").fails("s3://lake/backups/none", "NoSuchKey")
		if said := runGale(t, append(env, "AWS_SECRET_ACCESS_KEY=wrong-secret"), "backup", "s3://lake/backups/two").fails("SignatureDoesNotMatch"); strings.Contains(said, "wrong-secret") {
			t.Errorf("it shows the secret: %s", said)
		}
		runGale(t, env, "restore", "s3://lake/backups/one").ok("source is")
		p.gale("activate", "source").ok()
		p.await(arrived, true)
		if rejected := strings.TrimSpace(p.gale("rejected", "source", "--json").ok()); rejected != "[]" || cuts.Load() == 0 {
			t.Errorf("after %d cuts it rejected %s", cuts.Load(), rejected)
		}
		check(t, s.noUploads(t, "backups/"))
	})
}
