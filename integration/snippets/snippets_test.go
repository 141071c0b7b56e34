// Package snippets holds each piece of Go in the manual word for word, where it is compiled and run.
package snippets

import (
	"embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/builtin"
	"github.com/gale/gale/exec/connector/lake"
	"github.com/gale/gale/exec/connector/parquet"
	"github.com/gale/gale/exec/connector/s3"
	"github.com/gale/gale/exec/multilang"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/topologytest"
)

func TestEveryPieceOfGoInTheManualIsHere(t *testing.T) {
	squeezed := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	here := squeezed(read(t, "snippets_test.go") + read(t, "parts_test.go"))
	// The page for contributors quotes these.
	here += squeezed(read(t, "../../exec/connector/parse/split.go") + read(t, "../../exec/builtin/text.go"))
	pages, _ := filepath.Glob("../../docs/*.md") // the pattern is sound
	for _, page := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
			for piece := range strings.SplitSeq(block[1], "\n\n") {
				if !strings.Contains(here, squeezed(piece)) {
					t.Errorf("%s has Go that this package lacks:\n%s", page, piece)
				}
			}
		}
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A main function does not return, so these two are only compiled.
var _ = func() {
	t := topology.New("wordcount")
	text := topology.AddSpout(t, "lines", 1, newLines)
	words := topology.AddFunc(t, "split", 4, split, text.Shuffle())
	topology.AddBolt(t, "count", 4, newCounter, words.Fields("word"))
	topology.Main(t)
}

var _ = func() {
	r := builtin.NewRegistry()
	builtin.RegisterBolt(r, "tally", func(s builtin.Spec) (*topology.Component[Word, Total], error) {
		least, err := s.With.Int("least", 1)
		return topology.AddBolt(s.Topology, s.ID, s.Parallelism, func() *tally { return newTally(least) }), err
	}, "least") // the options that it takes
	r.RegisterGrouping("by-length", byLength)
	r.RegisterTaskHook("audit", newAudit)
	r.RegisterWorkerHook("pool", newPool)
	r.Main()
}

// This one would reach for S3, so it is only compiled too.
var _ = func(t *topology.Topology) error {
	store := s3.Store(s3.Config{})
	orders, err := parquet.AddSpout(t, "orders", 2, lake.SpoutOptions{Paths: []string{"s3://acme/orders/"}, Store: store})
	if err != nil {
		return err
	}
	_, err = lake.AddSink(t, "copy", 1, lake.SinkOptions{Path: "out/{country}/", Format: parquet.Format{}}, orders.Shuffle())
	return err
}

func TestOneBolt(t *testing.T) {
	topologytest.Drive(t, newCounter, func(t *testing.T, d *topologytest.Driver[Word, Total]) {
		got := d.Send(Word{"wind"}, Word{"wind"}) // what the bolt emitted
		if !slices.Equal(got, []Total{{"wind", 1}, {"wind", 2}}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestAWholeTopology(t *testing.T) {
	topo := topology.New("test").Set("topology.workers", 3)
	feeder := topologytest.AddFeeder(topo, "lines", Line{"the wind"})
	split := topology.AddFunc(topo, "split", 2, split, feeder.Shuffle())
	words := topologytest.Capture(topo, "words", 1, split.Shuffle())
	topologytest.Run(t, topo, func(t *testing.T, c *topologytest.Cluster) {
		c.Wait()
		if got := words.All(); !slices.Equal(got, []Word{{"the"}, {"wind"}}) {
			t.Errorf("got %v", got)
		}
	})
}

var balance = topology.NewValue[int64]("balance")

func book(in Transfer, out *topology.Out[Overdraft]) error {
	*balance.Edit(out) += in.Cents
	return nil
}

type Visit struct {
	Day  int64
	Page string
}

var visits = topology.NewSortedMap[Visit]("visits")

func record(in Visit, out *topology.Out[Visit]) error {
	day := topology.SortKey("").WithInts(in.Day) // also With, WithDescending and WithText
	for _, earlier := range visits.Range(out, day, day.End()) {
		out.Emit(earlier) // that day's, by page
	}
	return visits.Set(out, day.WithText(in.Page), in)
}

type (
	Revenue struct{ Cents int64 }
	total   struct{ sum *topology.Value[int64] }
)

func (b *total) Process(in Revenue, out *topology.Out[topology.None]) error {
	c, sum := out.Change(), b.sum.Edit(out)
	if c.Retracts() {
		was, _ := c.Previous.Field("cents").Int()
		*sum -= was
	}
	if c.Kind != topology.Revoked {
		*sum += in.Cents
	}
	return nil
}

type pricer struct{ prices *topology.Calls[Order, Price] }

func (b *pricer) Open(task *topology.Task) error {
	b.prices = topology.NewCalls(task, topology.CallOptions[Order]{}, fetchPrice) // func(context.Context, Order) (Price, error)
	return nil
}

func (b *pricer) Process(in Order, out *topology.Out[Priced]) error {
	price, err := b.prices.Answer(in)
	if err == nil {
		out.Emit(Priced{in.ID, price})
	}
	return err
}

func TestSlowCalls(t *testing.T) {
	topologytest.Drive(t, func() *pricer { return new(pricer) }, func(t *testing.T, d *topologytest.Driver[Order, Priced]) {
		if got := d.Send(Order{1}, Order{2}); !slices.Equal(got, []Priced{{1, 100}, {2, 200}}) {
			t.Errorf("got %v", got)
		}
	})
}

//go:embed split.py
var scripts embed.FS

func (b *lookup) Open(task *topology.Task) error {
	b.misses, b.entries, b.sizes = task.Counter("misses"), task.Gauge("entries"), task.Histogram("size")
	return nil
}

func wired(t *topology.Topology) (conf.Topology, error) {
	transfers := topologytest.AddFeeder[Transfer](t, "transfers")
	topology.AddFunc(t, "book", 4, book, transfers.Fields("account")).Keeps(balance)
	topology.AddFunc(t, "record", 1, record, topologytest.AddFeeder[Visit](t, "visits").Global()).Keeps(visits)

	sum := topology.NewValue[int64]("sum")
	topology.AddBolt(t, "total", 1, func() *total { return &total{sum} }, topologytest.AddFeeder[Revenue](t, "revenue").Global()).Keeps(sum).TakesRevisions()

	lines := topologytest.AddFeeder[Line](t, "lines")
	words := multilang.AddBolt(t, "split", 2, multilang.Command{Args: []string{"python3", "split.py"}, Files: scripts},
		topology.As[topology.Tuple](lines).Shuffle()).Outputs("word")
	topology.AddBolt(t, "lookup", 1, func() *lookup { return new(lookup) }, topology.As[Word](words).Shuffle())

	retweets, newCounter := topologytest.AddFeeder[Retweet](t, "retweets"), func() bolt[Retweet, Total] { return nil }
	watches := topology.AddStateSpout(t, "browsers", 1, newBrowsers)
	topology.AddBolt(t, "count", 3, newCounter, retweets.Fields("tweet")).Subscribes(watches.Fields("tweet"))
	return t.Describe()
}

func TestTheWiringIsValid(t *testing.T) {
	_, err := wired(topology.New("manual"))
	check(t, err)
}

type recorder struct{ storage *topology.Storage }

func (b *recorder) Open(task *topology.Task) error {
	b.storage = task.Storage()
	return nil
}

func (b *recorder) Process(in Word, _ *topology.Out[topology.None]) error {
	return b.storage.Set("seen/"+in.Word, nil)
}

func TestStorage(t *testing.T) {
	b := new(recorder)
	topologytest.Drive(t, func() *recorder { return b }, func(t *testing.T, d *topologytest.Driver[Word, topology.None]) {
		d.Send(Word{"wind"})
		if value, err := b.storage.Get("seen/wind"); value == nil {
			t.Errorf("it is not stored: %v", err)
		}
	})
}
