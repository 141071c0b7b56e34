package api

import (
	"context"
	"embed"
	"io"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/expr"
	"github.com/gale/gale/exec/connector/file"
	"github.com/gale/gale/exec/connector/hbase"
	"github.com/gale/gale/exec/connector/http"
	"github.com/gale/gale/exec/connector/ingest"
	"github.com/gale/gale/exec/connector/kafka"
	"github.com/gale/gale/exec/connector/lookup"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/connector/redis"
	"github.com/gale/gale/exec/connector/secure"
	"github.com/gale/gale/exec/connector/sql"
	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/statespout"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
	"github.com/gale/gale/node/api"
)

func tuples(s topology.Streamer) topology.Input[topology.Tuple] {
	return topology.As[topology.Tuple](s).Global()
}

func TestBuiltInsInGo(t *testing.T) {
	topo, got := topology.New("test"), map[string]*topologytest.Captured[topology.Tuple]{}
	capture := func(id string, s topology.Streamer) { got[id] = topologytest.Capture(topo, id+"-got", 1, tuples(s)) }
	parsed := func(id, line string, format func() parse.Format) *topology.Component[topology.Tuple, topology.Tuple] {
		feeder := topologytest.AddRewindingFeeder(topo, id+"-line", Word{line}).End()
		c := parse.Add(topo, id, 1, parse.Options{Field: "word", NewFormat: format}, tuples(feeder))
		capture(id, c)
		return c
	}
	parsed("csv", "a;b c", func() parse.Format { return parse.CSV(';', "x", "y") })
	parsed("regex", "k=v", func() parse.Format { return must(parse.Regex(`=(?P<value>.)`)) })
	parsed("syslog", "<165>1 2026-03-14T09:07:00Z web shop - - - hello", func() parse.Format { return must(parse.Syslog(time.UTC, "app", "message")) })
	parsed("combined", `192.0.2.1 - - [14/Mar/2026:09:07:00 +0000] "GET / HTTP/1.1" 200 5`, parse.Combined)
	right := parsed("logfmt", "at=1970-01-01T00:01:40Z k=a m=7", func() parse.Format {
		return must(parse.Typed(parse.Logfmt("at", "k", "m"), map[string]string{"at": "time", "m": "int"}, time.UTC))
	})
	left := parsed("json", `{"at":101,"k":"a","n":2}`, func() parse.Format { return parse.JSON("at", "k", "n") })
	names, by := left.FieldNames(), []string{"k"}
	capture("split", parse.AddSplit(topo, "split", 1, "k", tuples(left)))
	capture("filter", must(expr.AddFilter(topo, "filter", 1, expr.FilterOptions{Input: names, Where: "n > 2"}, tuples(left))))
	capture("map", must(expr.AddMap(topo, "map", 1, expr.MapOptions{Input: names, Fields: []expr.Field{{Name: "twice", Expression: "2 * n"}}, Keep: true}, tuples(left))))
	capture("count", window.AddCount(topo, "count", 1, by, tuples(left)))
	spec := window.Spec{Size: time.Minute, Time: "at", Lag: time.Second, By: by}
	sums := must(window.AddFields(topo, "sum", 1, spec, []window.Field{must(window.ParseField("total", "sum(n)"))}, tuples(left)))
	capture("top", must(window.AddTop(topo, "top", 1, window.Top{N: 1, Field: "total", By: by}, sums.FieldNames(), tuples(sums))))
	capture("join", must(window.AddJoin(topo, "join", 1, spec, window.SideOf(left.Stream, true), window.SideOf(right.Stream, false), tuples(left), tuples(right))))
	capture("lookup", must(statespout.AddLookup(topo, "lookup", 1, statespout.LookupOptions{ID: "mood", Options: lookup.Options{Fields: []string{"value"}, Keep: by}},
		tuples(left))).Subscribes(statespout.AddKnobs(topo, "knobs", map[string]string{"mood": "calm"}).All()))
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.WaitEnded()
		const minute = `"start":"1970-01-01T00:01:00Z","end":"1970-01-01T00:02:00Z","k":"a"`
		for id, want := range map[string]string{
			"csv": `{"x":"a","y":"b c"}`, "regex": `{"value":"v"}`, "syslog": `{"app":"shop","message":"hello"}`,
			"combined": `{"client":"192.0.2.1","user":"-","time":"2026-03-14T09:07:00Z","method":"GET","path":"/","protocol":"HTTP/1.1","status":200,"bytes":5,"referrer":null,"agent":null}`,
			"logfmt":   `{"at":"1970-01-01T00:01:40Z","k":"a","m":7}`, "json": `{"at":101,"k":"a","n":2}`,
			"split": `{"word":"a"}`, "filter": "", "map": `{"twice":4,"at":101,"k":"a","n":2}`, "count": `{"k":"a","count":1}`,
			"top": `{"rank":1,` + minute + `,"total":2}`, "lookup": `{"value":"calm","k":"a"}`,
			"join": `{` + minute + `,"json_at":101,"n":2,"logfmt_at":"1970-01-01T00:01:40Z","m":7}`,
		} {
			expect(t, got[id].All(), "["+want+"]")
		}
	})
}

//go:embed doc.go
var scripts embed.FS

type taker struct{ topology.Unreliable }

func (taker) Open(task *topology.Task) error {
	task.Serve(func(_ context.Context, body []byte) ([]byte, error) { return body, nil })
	return nil
}

func (taker) Next(context.Context, *topology.SpoutOut[Word]) error { return nil }

// These components need a server, a file or a process, so they are wired and not run.
func TestComponentsThatReachOutside(t *testing.T) {
	topo, yes, key, tls := topology.New("test"), true, []string{"line"}, secure.TLS{Enabled: true, CA: "", Cert: "", Key: ""}
	lines := must(file.AddSpout(topo, "lines", 1, file.SpoutOptions{Paths: []string{"*.log"}, Follow: &yes, FromEnd: true, RecordStart: `^\S`}))
	in, found := tuples(lines), lookup.Options{Key: key, Fields: []string{"found"}, Keep: key, Missing: lookup.Drop}
	file.AddSink(topo, "file", 1, "out.jsonl", in)
	file.AddPrint(topo, "print", 1, in)
	must(sql.Add(topo, "sql", 1, sql.Options{URL: "sqlite:out.db", Table: "t", Key: key, Append: false, Report: "SELECT 1"}, in))
	must(http.AddBolt(topo, "http", 1, http.BoltOptions{URL: "https://127.0.0.1/", Headers: map[string]string{"A": "b"}, TLS: tls, Batch: 2}, in))
	brokers := kafka.Connection{Brokers: []string{"127.0.0.1:9092"}, TLS: tls, SASL: "plain", User: "gale", Password: "word"}
	must(kafka.AddBolt(topo, "produce", 1, kafka.BoltOptions{Connection: brokers, Topic: "t", Key: "file", Value: "line"}, in))
	cache := redis.Connection{URL: "rediss://127.0.0.1:6379", TLS: tls}
	must(redis.AddBolt(topo, "set", 1, redis.BoltOptions{Connection: cache, Command: "set", Prefix: "p", Key: key, Value: "file", TTL: time.Hour}, in))
	table := hbase.Table{ZooKeeper: []string{"127.0.0.1:2181"}, Root: "/hbase", User: "gale", Name: "t", Family: "cf"}
	must(hbase.AddBolt(topo, "put", 1, hbase.BoltOptions{Table: table, Key: "line", Columns: map[string]string{"c": "file"}, Time: "offset", Shards: 2}, in))
	columns := statespout.Columns{Key: "k", Fields: []string{"v"}}
	script := multilang.Command{Args: []string{"python3", "split.py"}, Env: map[string]string{"A": "b"}, Files: scripts, Dir: "", Requirements: ""}
	for _, stream := range []struct {
		got  interface{ FieldNames() []string }
		want string
	}{
		{lines, "[line file offset host]"},
		{ingest.AddSpout(topo, "ingest", 1), "[line]"},
		{must(sql.AddLookup(topo, "sql-lookup", 1, sql.LookupOptions{Options: found, URL: "sqlite:in.db", Table: "t"}, in)), "[found line]"},
		{must(redis.AddLookup(topo, "get", 1, redis.LookupOptions{Connection: cache, Options: found, Prefix: "p", Plain: true}, in)), "[found line]"},
		{must(kafka.AddSpout(topo, "kafka", 1, kafka.SpoutOptions{Connection: brokers, Topics: key, Group: "g", Commit: &yes, Latest: true, Since: time.Time{}})),
			"[value key topic partition offset time headers]"},
		{must(redis.AddSpout(topo, "redis", 1, redis.SpoutOptions{Connection: cache, Streams: key, Fields: key, Group: "g", Commit: &yes, Latest: true})),
			"[line stream_key entry_id]"},
		{must(hbase.AddSpout(topo, "hbase", 1, hbase.SpoutOptions{Table: table, Column: "c", Shards: 2, Start: 1, Stop: 2, Lag: time.Second, PageSize: 10})),
			"[sharding key value]"},
		{statespout.AddFile(topo, "watched", "zones.csv", columns), "[k v]"},
		{must(statespout.AddTable(topo, "table", statespout.TableOptions{Columns: columns, URL: "sqlite:in.db", Table: "t", Every: time.Second})), "[k v]"},
		{multilang.AddSpout(topo, "script-spout", 1, script).Outputs("word"), "[word]"},
		{multilang.AddBolt(topo, "script", 1, script, in).Outputs("word"), "[word]"},
		{multilang.AddStatefulBolt(topo, "stateful", 1, script, time.Hour, in).Outputs("word"), "[word]"},
		{topology.AddSpout(topo, "taker", 1, func() taker { return taker{} }).Ingests().Reads("in").Writes("out").On(conf.Placement{Any: true}), "[word]"},
	} {
		expect(t, stream.got.FieldNames(), stream.want)
	}
	if _, err := topo.Describe(); err != nil {
		t.Error(err)
	}
}

// These must compile.
var (
	_ func(*topology.Topology)                          = topology.Main
	_ func(*topology.StateOut[Word], int, string, Word) = (*topology.StateOut[Word]).AddDirect
	_                                                   = []lookup.Missing{lookup.Keep, lookup.Reject}
	_                                                   = file.Line{Line: "", File: "", Offset: 0, Host: ""}
	_                                                   = ingest.Record{Line: ""}
	_                                                   = kafka.Record{Value: nil, Key: nil, Topic: "", Partition: 0, Offset: 0, Time: time.Time{}, Headers: map[string]any{}}
	_                                                   = hbase.Row{Sharding: 0, Key: []byte{}, Value: []byte{}}
	_                                                   = window.Spec{Slide: 0, Gap: 0, Count: 0, Every: 0, Time: window.Arrival}

	_ func(address, token string) (*api.Client, error) = api.NewClient
	_ client                                           = (*api.Client)(nil)
	_                                                  = []any{(*api.Client).Figures, (*api.Client).Overviews, (*api.Client).Component, (*api.Client).History,
		(*api.Client).Logs, (*api.Client).Tap, (*api.Client).Trace, (*api.Client).Profile}
)

type client interface {
	Call(ctx context.Context, function, args string) (string, error)
	Ingest(ctx context.Context, topology, spout string, lines io.Reader) (api.Ingested, error)
	Nodes(context.Context) ([]api.Node, error)
	List(context.Context) ([]api.Status, error)
	Status(context.Context, string) (api.Status, error)
	Get(ctx context.Context, name, component string, key ...string) (api.KeyState, error)
	Rejected(context.Context, string) (api.RejectedTuples, error)
	Resend(context.Context, string, api.ResendOptions) (api.Resent, error)
	Upload(context.Context, io.ReadSeeker) (string, error)
	Submit(context.Context, api.Submission) (api.Status, error)
	Set(context.Context, string, api.Knob) error
	Activate(context.Context, string) (api.Switched, error)
	Deactivate(context.Context, string) (api.Switched, error)
	Swap(context.Context, string, api.SwapOptions) (api.Swapped, error)
	Rebalance(context.Context, string, api.RebalanceOptions) (api.Swapped, error)
	Kill(context.Context, string, api.KillOptions) (api.Killed, error)
	Drain(context.Context, string, api.DrainOptions) (api.Vacated, error)
	Remove(context.Context, string, api.RemoveOptions) (api.Vacated, error)
	Backup(context.Context, io.Writer) ([]string, error)
	Restore(ctx context.Context, backup io.Reader, inactive bool) (api.Restored, error)
	Rotate(context.Context, string) error
}

var _ api.Rotation
