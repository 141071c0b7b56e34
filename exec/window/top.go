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
// Its timers wait while a window bolt has more to emit, so each ranking is whole when they fire. It is revised when its input is.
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
	r := ranker{spec, fields, topology.NewArchive[ranked]("ranked"), topology.NewSortedMap[rankCursor]("due"), topology.NewMap[[2]int64, []topology.Tuple]("best")}
	return topology.AddBolt(t, id, parallelism, func() ranker { return r }, inputs...).
		Outputs(append([]string{"rank"}, fields...)...).Passes(fields, conf.Types{"rank": conf.IntType}).
		Key(spec.By...).Keeps(r.archive, r.due, r.best).Stateless().TakesRevisions().Revises(conf.WhenLate), nil
}

// ranker keeps all of a window's tuples in order, since a revision may bring any of them to the top.
type ranker struct {
	Top
	fields []string
	// archive has, under a window's end, its tuples and what was published for each position in its ranking.
	archive *topology.Archive[ranked]
	// due has the windows that have changed, by end and start.
	due *topology.SortedMap[rankCursor]
	// best is where 97d6fd0 kept rankings that it had yet to emit. Nothing is added to it.
	best *topology.Map[[2]int64, []topology.Tuple]
}

type ranked struct {
	// Place is how much of its sort key is its window and what is ranked.
	Place     int                `gale:"p"`
	Tuple     topology.Tuple     `gale:"t"`
	Published topology.Published `gale:"e"`
}

// rankCursor is how far a ranking has been published: that many positions, of which the last had that rank and place.
type rankCursor struct {
	Start, End     int64
	Position, Rank int
	Next, Place    topology.SortKey
	// Again means that it had been published before.
	Again bool
}

func tuplesOf(start int64) topology.SortKey { return "t" + intsKey(start) }

// locate orders equal values by the other fields, so that the ranking does not depend on the order of arrival.
func (r ranker) locate(in topology.Tuple, id string, out *tupleOut) (window rankCursor, k topology.SortKey, place int, _ error) {
	start, startErr := in.Field("start").EventTime()
	end, endErr := in.Field("end").EventTime()
	k, err := tuplesOf(start).WithDescending(in.Field(r.Field))
	if err = cmp.Or(startErr, endErr, err); err == nil && end <= r.archive.Horizon(out) {
		err = fmt.Errorf("it is late: its window ends at %s, and that ranking has been forgotten", timeOf(end).Format(time.RFC3339Nano))
	}
	place = len(k)
	for _, field := range r.fields {
		if longer, err := k.With(in.Field(field)); err == nil && field != "start" && field != "end" && field != r.Field {
			k = longer
		}
	}
	return rankCursor{Start: start, End: end}, withHash(k, in).WithText(id), place, topology.Reject(err)
}

func (r ranker) Process(in topology.Tuple, out *tupleOut) error {
	c := out.Change()
	id := rowID(&c)
	if c.Retracts() {
		if window, k, _, err := r.locate(c.Previous, id, out); err == nil {
			r.archive.Delete(out, window.End, k)
			if err := r.touch(window, out); err != nil {
				return err
			}
		} else if c.Kind == topology.Revoked {
			return err
		}
	}
	if c.Kind == topology.Revoked {
		return nil
	}
	return r.add(in, id, out)
}

func (r ranker) add(in topology.Tuple, id string, out *tupleOut) error {
	window, k, place, err := r.locate(in, id, out)
	if err == nil {
		err = topology.Reject(r.archive.Add(out, window.End, k, ranked{Place: place, Tuple: in}))
	}
	if err != nil {
		return err
	}
	return r.touch(window, out)
}

func (r ranker) touch(window rankCursor, out *tupleOut) error {
	out.SetTimer(afterInput)
	return r.due.Set(out, intsKey(window.End, window.Start), window)
}

func (r ranker) Timer(at time.Time, out *tupleOut) error {
	for _, tuples := range r.best.All(out) {
		for _, in := range tuples {
			if err := r.add(in, rowID(&topology.Change{}), out); err != nil {
				return err
			}
		}
	}
	r.best.Clear(out)
	allowed := tuplesAtOnce
	for k, c := range r.due.Range(out, "", topology.SortKey("").End()) {
		if err := r.publish(&c, &allowed, out); err != nil {
			return err
		} else if allowed <= 0 {
			out.SetTimer(at)
			return r.due.Set(out, k, c)
		}
		r.due.Delete(out, k)
	}
	return nil
}

// publish goes on with a ranking until it is done, or has used up what is allowed.
func (r ranker) publish(c *rankCursor, allowed *int, out *tupleOut) error {
	var row topology.Row
	all := tuplesOf(c.Start)
	for k, in := range r.archive.Range(out, c.End, max(all, c.Next), all.End()) {
		if tied := r.Ties && k[:in.Place] == c.Place; *allowed <= 0 {
			return nil
		} else if !tied && c.Position >= r.N {
			break
		} else if !tied {
			c.Place, c.Rank = k[:in.Place], c.Position+1
		}
		c.Next, *allowed = k.Next(), *allowed-1
		if _, err := r.publishNext(c, out, func() error { emitFields(row.Reset().Int(int64(c.Rank)), in.Tuple, r.fields, out); return nil }); err != nil {
			return err
		}
	}
	for c.Next = all.End(); *allowed > 0; *allowed-- {
		if had, err := r.publishNext(c, out, nil); !had {
			return err
		}
	}
	return nil
}

// publishNext fills or empties the next position, and reports whether that has ever been filled before.
func (r ranker) publishNext(c *rankCursor, out *tupleOut, emit func() error) (had bool, err error) {
	k := "p" + intsKey(c.Start, int64(c.Position))
	was, had := r.archive.Get(out, c.End, k)
	result := topology.Result{Start: c.Start, End: c.End, Part: int64(c.Position), Supersedes: c.Again}
	c.Position, c.Again = c.Position+1, c.Again || had
	published, err := out.Publish(result, was.Published, emit)
	if err == nil && published != was.Published {
		err = r.archive.Set(out, c.End, k, ranked{Published: published})
	}
	return had && err == nil, err
}
