package window_test

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/connector/parse"
	"github.com/gale/gale/exec/topology"
	tt "github.com/gale/gale/exec/topologytest"
	"github.com/gale/gale/exec/window"
)

type (
	textLine  struct{ Text string }
	wordTotal struct {
		Word  string
		Count int
	}
)

// wordCount has a sink with the key word, which may say that it keeps only the last.
type wordCount struct {
	*topology.Topology
	lines *tt.Feeder[textLine]
	sink  *tt.Captured[wordTotal]
	want  map[string]int
	words int
}

func newWordCount(random *rand.Rand, sinkKey string, keepsLast bool) *wordCount {
	w := &wordCount{Topology: topology.New("test").Set(conf.KeyWorkers, 1+random.IntN(2)), want: map[string]int{}}
	w.lines = tt.AddRewindingFeeder[textLine](w.Topology, "lines")
	split := parse.AddSplit(w.Topology, "split", 1+random.IntN(3), "", topology.As[topology.Tuple](w.lines).InOrder())
	count := window.AddCount(w.Topology, "count", 1+random.IntN(3), []string{"word"}, topology.As[topology.Tuple](split).InOrder("word"))
	w.sink = tt.Capture(w.Topology, "sink", 2, topology.As[wordTotal](count).InOrder(sinkKey))
	if w.sink.Key(sinkKey); keepsLast {
		w.sink.KeepsLast()
	}
	return w
}

// feed adds lines of ten words, out of that many.
func (w *wordCount) feed(random *rand.Rand, lines, distinct int) {
	batch := make([]textLine, lines)
	for i := range batch {
		var words []string
		for range 10 {
			word := strconv.Itoa(random.IntN(distinct))
			w.want[word]++
			words = append(words, word)
		}
		batch[i].Text, w.words = strings.Join(words, " "), w.words+len(words)
	}
	w.lines.Feed(batch...)
}

// check returns how many totals the sink got.
func (w *wordCount) check(t *testing.T) int {
	t.Helper()
	last := map[string]int{}
	for _, total := range w.sink.All() {
		last[total.Word] = max(last[total.Word], total.Count)
	}
	if !maps.Equal(last, w.want) {
		t.Errorf("the totals of the %d words are not those of the %d that were fed", len(last), len(w.want))
	}
	return len(w.sink.All())
}

func TestCombinedCountsAreExactThroughFaults(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWordCount(random, "word", true)
		tt.Run(t, w.Topology, func(t *testing.T, c *tt.Cluster) {
			for range 5 {
				w.feed(random, 200, 30)
				c.Advance(time.Duration(random.IntN(300)) * time.Millisecond)
				if fault := random.IntN(4); fault == 0 {
					c.RollBack()
				} else if fault == 1 {
					c.KillWorker(c.Workers()[0].ID)
				}
			}
			c.Wait()
			if got := w.check(t); got > w.words/10 {
				t.Errorf("seed %d: the sink got %d totals for %d words", seed, got, w.words)
			}
		})
	}
}

func TestCombiningMoreKeysThanASenderHolds(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	w := newWordCount(random, "word", true)
	tt.Run(t, w.Topology, func(t *testing.T, c *tt.Cluster) {
		w.feed(random, 15_000, 200_000)
		c.Wait()
		if w.check(t); c.Counts("count").Acked != uint64(w.words) {
			t.Errorf("count shows %d inputs for %d words", c.Counts("count").Acked, w.words)
		}
	})
}

func TestASinkThatCouldTellGetsEveryTotal(t *testing.T) {
	for name, adapt := range map[string]func(*rand.Rand) *wordCount{
		"it keeps all":       func(random *rand.Rand) *wordCount { return newWordCount(random, "word", false) },
		"it has another key": func(random *rand.Rand) *wordCount { return newWordCount(random, "count", true) },
		"it has a hook": func(random *rand.Rand) *wordCount {
			w := newWordCount(random, "word", true)
			w.RegisterTaskHook("none", func() topology.TaskHook { return topology.BaseTaskHook{} })
			w.sink.Set(conf.KeyTaskHooks, []string{"none"})
			return w
		},
	} {
		random := rand.New(rand.NewPCG(1, 0))
		w := adapt(random)
		tt.Run(t, w.Topology, func(t *testing.T, c *tt.Cluster) {
			w.feed(random, 100, 5)
			c.Wait()
			if got := w.check(t); got != w.words {
				t.Errorf("%s, but got %d totals for %d words", name, got, w.words)
			}
		})
	}
}
