package parse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

// someFormats each give status, bytes and path, and have how to write a line of those.
var someFormats = []struct {
	make   func() parse.Format
	layout string
}{
	{parse.Combined, `::1 - ann [04/Mar/2026:10:00:00 +0100] "GET %[3]s HTTP/1.1" %[1]s %[2]s "-" "curl"`},
	{func() parse.Format { return parse.JSON("tags", "status", "bytes", "path") }, `{"status": %s, "bytes": %s.5, "path": %q, "tags": [1, "a"]}`},
	{func() parse.Format { return parse.Logfmt("status", "user", "bytes", "path") }, `status=%s bytes=%s path=%s user=ann`},
	{func() parse.Format { return parse.Table{Names: []string{"status", "bytes", "path"}}.Format() }, `%s,%s,%s`},
	{func() parse.Format {
		format, _ := parse.Typed(parse.Logfmt("status", "user", "bytes", "path"), map[string]string{"status": "int", "bytes": "decimal"}, nil)
		return format
	}, `status=%s bytes=%s path=%s user=ann`},
}

// runChain takes seeded lines through parse, filter, map and count. It returns what comes out by key, and what is set aside.
func runChain(t *testing.T, seed uint64, hooked bool) (emitted map[string][]string, rejected []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	oneOf := func(items ...string) string { return items[random.IntN(len(items))] }
	format, tasks, rarely := someFormats[int(seed)%len(someFormats)], 1+random.IntN(3), func() bool { return random.IntN(300) == 0 }
	var records []record
	for n := range 1500 {
		status, bytes, path := oneOf("200", "200", "404", "500"), fmt.Sprint(random.IntN(5000)), oneOf("/", "/a.png", "/b")
		if rarely() {
			bytes = "-"
		} else if rarely() {
			path = "/" + strings.Repeat("long", 20_000)
		}
		line := fmt.Sprintf(format.layout, status, bytes, path)
		if rarely() {
			line = line[:random.IntN(9)]
		}
		records = append(records, record{Title: line, Body: n})
	}
	topo := topology.New("test").Set(conf.KeyWorkers, 1+random.IntN(2))
	if hooked { // a hook has each tuple processed as a row
		topo.RegisterTaskHook("none", func() topology.TaskHook { return topology.BaseTaskHook{} })
		topo.Set(conf.KeyTaskHooks, []string{"none"})
	}
	after := func(c topology.Emitter) topology.Stream[topology.Tuple] {
		return topology.StreamOf(c, conf.DefaultStream)
	}
	feeder := topologytest.AddRewindingFeeder(topo, "records", records...)
	parsed := after(parse.Add(topo, "parse", tasks, parse.Options{NewFormat: format.make, Keep: []string{"body"}}, after(feeder.Component).InOrder()))
	filter, err := expr.AddFilter(topo, "filter", tasks, expr.FilterOptions{Input: parsed.FieldNames(), Where: `status != 404 && (bytes > 100 || sha1(path) < "8")`}, parsed.InOrder())
	if err != nil {
		t.Fatal(err)
	}
	fields := []expr.Field{{Name: "key", Expression: `lower(path)[:2] + string(status)`}, {Name: "share", Expression: "100 % (body % 500)"}, {Name: "bytes", Expression: "bytes * 2"}, {Name: "n", Expression: "body"}, {Name: "twice", Expression: "repeat(path, 2)"}}
	mapped, err := expr.AddMap(topo, "map", max(tasks-random.IntN(2), 1), expr.MapOptions{Input: parsed.FieldNames(), Fields: fields, Keep: seed%3 == 0}, filter.InOrder())
	if err != nil {
		t.Fatal(err)
	}
	count := window.AddCount(topo, "count", 2, []string{"key"}, mapped.InOrder("key"))
	ordered := topology.AddFunc(topo, "ordered", 2, func(in topology.Tuple, out *topology.Out[record]) error {
		out.Emit(record{Title: out.Source().Component + in.Field("key").String(), Body: fmt.Sprintf("%x", in.Encoded())})
		return nil
	}, mapped.InOrder("key"), count.InOrder("key")).Key("key")
	sink := topologytest.Capture(topo, "sink", 1, ordered.Global())
	emitted = map[string][]string{}
	topologytest.Run(t, topo, func(_ *testing.T, c *topologytest.Cluster) {
		c.Wait()
		for _, r := range sink.All() {
			emitted[r.Title] = append(emitted[r.Title], r.Body.(string))
		}
		for _, r := range c.Rejected() {
			rejected = append(rejected, fmt.Sprintf("%s %s %s %x", r.Component, r.Cause, r.Tuple, r.Encoded))
		}
	})
	return emitted, slices.Sorted(slices.Values(rejected))
}

func TestColumnsGiveWhatRowsDo(t *testing.T) {
	for seed := range uint64(15) {
		want, wantRejected := runChain(t, seed, true)
		got, rejected := runChain(t, seed, false)
		if len(want) < 12 || len(got) != len(want) || len(wantRejected) < 3 || !slices.Equal(rejected, wantRejected) {
			t.Fatalf("seed %d: %d keys and %d rejected tuples by column, but %d and %d by row", seed, len(got), len(rejected), len(want), len(wantRejected))
		}
		for key := range want {
			if !slices.Equal(got[key], want[key]) {
				t.Errorf("seed %d: the %d tuples of %s by column are not the %d by row", seed, len(got[key]), key, len(want[key]))
			}
		}
	}
}

func TestEachTimeOfAnAccessLogIsReadAsIfItWereTheFirst(t *testing.T) {
	random, format := rand.New(rand.NewPCG(1, 0)), parse.Combined()
	for range 5000 {
		stamp := []byte("04/Mar/2026:10:29:31 +0100")
		for range random.IntN(3) {
			stamp[random.IntN(len(stamp))] = "0123569: -"[random.IntN(10)]
		}
		var got, want topology.Row
		line := fmt.Sprintf(`::1 - - [%s] "GET / HTTP/1.1" 200 1`, stamp)
		err, wantErr := format.Parse(line, &got), parse.Combined().Parse(line, &want)
		if fmt.Sprint(got, err) != fmt.Sprint(want, wantErr) {
			t.Fatalf("%s gives %v, %v after other lines, and %v, %v alone", stamp, got, err, want, wantErr)
		}
	}
}
