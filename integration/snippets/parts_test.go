package snippets

import (
	"context"
	"strings"

	"github.com/gale/gale/exec/topology"
)

// What the manual names and does not show.
type (
	Line  struct{ Text string }
	Word  struct{ Word string }
	Total struct {
		Word  string
		Count int64
	}
	Transfer struct {
		Account string
		Cents   int64
	}
	Overdraft struct{ Account string }
	Retweet   struct{ Tweet string }
	Order     struct{ ID int64 }
	Price     int64
	Priced    struct {
		ID    int64
		Price Price
	}
)

func fetchPrice(_ context.Context, in Order) (Price, error) { return Price(100 * in.ID), nil }

var (
	newLines    func() spout[Line]
	newTally    func(least int) *tally
	byLength    func(*topology.Task, []int) topology.Grouper
	newAudit    func() topology.TaskHook
	newPool     func() topology.WorkerHook
	newBrowsers = func() topology.StateSpout[Retweet] { return nil }
)

type spout[O any] interface {
	Next(ctx context.Context, out *topology.SpoutOut[O]) error
	Ack(id uint64)
	Fail(id uint64)
}

type bolt[I, O any] interface {
	Process(in I, out *topology.Out[O]) error
}

type tally struct{ bolt[Word, Total] }

type lookup struct {
	bolt[Word, Total]
	misses  *topology.Counter
	entries *topology.Gauge
	sizes   *topology.Histogram
}

func split(in Line, out *topology.Out[Word]) error {
	for word := range strings.FieldsSeq(in.Text) {
		out.Emit(Word{word})
	}
	return nil
}

type counter map[string]int64

func newCounter() counter { return counter{} }

func (c counter) Process(in Word, out *topology.Out[Total]) error {
	c[in.Word]++
	out.Emit(Total{in.Word, c[in.Word]})
	return nil
}
