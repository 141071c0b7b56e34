package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// MaxTop is the largest N.
const MaxTop = 1000

// ranksAtOnce is about how many of a key's tuples are in memory, and are emitted in one step.
const ranksAtOnce = 32 << 10

// ErrSeveralInputs refuses a ranking that could be emitted before it is whole.
var ErrSeveralInputs = errors.New("it takes one input, since two windows close at their own times; give one window both streams")

// Top says how to rank the results of time windows.
type Top struct {
	N int
	// Field is what is ranked, highest first.
	Field string
	// By lists fields for each of whose values there is a ranking of its own.
	By []string
	// Ties gives equal values one rank, and emits all whose rank is within N.
	Ties bool
}

// AddTop adds a bolt that emits the best N tuples of each window: rank, from 1, and then the input's fields, which include start and end.
// Its timers wait while a window bolt has more to emit, so each ranking is whole when they fire.
func AddTop(t *topology.Topology, id string, parallelism int, spec Top, fields []string, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	switch {
	case spec.N < 1 || spec.N > MaxTop:
		return nil, &conf.Problem{Key: "n", Message: fmt.Sprintf("n must be from 1 to %d", MaxTop)}
	case len(inputs) > 1:
		return nil, ErrSeveralInputs
	case !slices.Contains(fields, "start") || !slices.Contains(fields, "end"):
		return nil, errors.New("it ranks the results of a window, so its input needs the fields start and end; a sliding window gives a rolling top")
	case !slices.Contains(fields, spec.Field):
		return nil, &conf.Problem{Key: "field", Message: conf.NoSuchField("its input", spec.Field, fields)}
	}
	declare := func(c *Bolt, states ...topology.State) *Bolt {
		return c.Outputs(append([]string{"rank"}, fields...)...).Passes(fields, conf.Types{"rank": conf.IntType}).Key(spec.By...).Keeps(topology.Uncopied(states...)...).Stateless()
	}
	if spec.Ties {
		r := tiedRanker{spec, fields, topology.NewSortedMap[rankedTuple]("ranked"), topology.NewValue[rankCursor]("cursor")}
		return declare(topology.AddBolt(t, id, parallelism, func() tiedRanker { return r }, inputs...), r.ranked, r.cursor), nil
	}
	byEnd := func(window [2]int64) topology.SortKey { return topology.SortKey("").WithInts(window[:]...) }
	r := ranker{Top: spec, fields: fields, best: newSpillingMap[[2]int64, []topology.Tuple]("best", ranksAtOnce/spec.N, byEnd)}
	return declare(topology.AddBolt(t, id, parallelism, func() ranker { return r }, inputs...), r.best.recent, r.best.spilled), nil
}

type ranker struct {
	Top
	fields []string
	// best is by the window's end and start.
	best *spillingMap[[2]int64, []topology.Tuple]
}

// before breaks ties by the other fields, so that the ranking does not depend on the order of arrival.
func (r ranker) before(a, b topology.Tuple) (order int) {
	placeA, _ := a.Field(r.Field).Ordered() // Process has checked both
	placeB, _ := b.Field(r.Field).Ordered()
	order = placeB.Compare(placeA)
	for i := 0; order == 0 && i < len(r.fields); i++ {
		order = compare(a.Field(r.fields[i]), b.Field(r.fields[i]))
	}
	return order
}

func (r ranker) Process(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	start, startErr := in.Field("start").EventTime()
	end, endErr := in.Field("end").EventTime()
	_, err := in.Field(r.Field).Ordered()
	if err := cmp.Or(startErr, endErr, err); err != nil {
		return topology.Reject(err)
	}
	best, added := r.best.Edit(out, [2]int64{end, start})
	if added {
		out.SetTimer(time.Unix(0, 0)) // long past, so at the end of this transaction
	}
	if len(*best) < r.N || r.before(in, (*best)[len(*best)-1]) < 0 {
		place, _ := slices.BinarySearchFunc(*best, in, r.before)
		*best = slices.Insert(*best, place, in)
		*best = (*best)[:min(len(*best), r.N)]
	}
	return nil
}

func (r ranker) Timer(at time.Time, out *topology.Out[topology.Tuple]) error {
	rankings, more := r.best.TakeFirst(out)
	if more {
		out.SetTimer(at)
	}
	var row topology.Row
	for _, ranking := range rankings {
		for i, in := range ranking {
			emitFields(row.Reset().Int(int64(i+1)), in, r.fields, out)
		}
	}
	return nil
}
