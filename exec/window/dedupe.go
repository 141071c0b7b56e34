package window

import (
	"cmp"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
)

// Dedupe says which tuples are repeats.
type Dedupe struct {
	By []string
	// Within is how long after a tuple that was emitted those with its key are dropped. By arrival, 0 is for ever.
	Within time.Duration
	// Time, Lag and Idle are as in a Spec. With no Time it is Arrival.
	Time      string
	Lag, Idle time.Duration
}

// AddDedupe adds a bolt that emits these fields of each key's first tuple, and of its next once Within has passed since that one.
// By event time a tuple waits for the watermark, so that the order of arrival does not matter.
func AddDedupe(t *topology.Topology, id string, parallelism int, d Dedupe, fields []string, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	spec := Spec{Size: cmp.Or(d.Within, MaxSize), Time: cmp.Or(d.Time, Arrival), Lag: d.Lag, Idle: d.Idle, By: d.By}
	if d.Within < 0 || d.Within > MaxSize || d.Within == 0 && spec.Time != Arrival {
		return nil, &conf.Problem{Key: "within", Message: "it needs within: how long a key's repeats are dropped, up to ten years"}
	} else if err := spec.check(); err != nil {
		return nil, err
	}
	if spec.Time == Arrival {
		return addDedupeByArrival(t, id, parallelism, d, fields, inputs).Outputs(fields...).Passes(fields, nil), nil
	}
	const afterInput = 90 * day
	kind := &deduper{within: int64(d.Within), fields: fields, waiting: topology.NewSortedMap[timedTuple]("waiting"),
		emitted: topology.NewSortedMap[int64]("emitted").Expiring(2*d.Within + afterInput)}
	return addTimed(t, id, parallelism, &spec, time.Nanosecond, kind, inputs).Outputs(fields...).Passes(fields, nil), nil
}

func addDedupeByArrival(t *topology.Topology, id string, parallelism int, d Dedupe, fields []string, inputs []topology.Input[topology.Tuple]) *Bolt {
	latest := topology.NewValue[int64]("latest")
	if d.Within > 0 {
		latest.Expiring(d.Within)
	}
	return topology.AddFunc(t, id, parallelism, func(in topology.Tuple, out *topology.Out[topology.Tuple]) error {
		if _, seen := latest.Get(out); !seen {
			latest.Set(out, 0)
			emitFields(new(topology.Row), in, fields, out)
		}
		return nil
	}, inputs...).Key(d.By...).Keeps(latest)
}

// deduper judges each tuple once the watermark has passed it. It remembers an emit for twice within, so it can judge a straggler up to within behind.
type deduper struct {
	within  int64
	fields  []string
	waiting *topology.SortedMap[timedTuple]
	// emitted has their times. What the end of input leaves of them goes by its expiry, unless the key comes again.
	emitted *topology.SortedMap[int64]
}

func (d *deduper) states() []topology.State { return []topology.State{d.waiting, d.emitted} }

func (d *deduper) repeats(at int64, out *topology.Out[topology.Tuple]) bool {
	for range d.emitted.Range(out, intsKey(at-d.within+1), intsKey(at+d.within)) {
		return true
	}
	return false
}

func (d *deduper) add(in topology.Tuple, at int64, out *topology.Out[topology.Tuple]) error {
	switch {
	case d.repeats(at, out):
		return nil
	case at+d.within < out.Watermark().UnixNano():
		return errLate
	}
	out.SetTimer(timeOf(at + 1))
	return d.waiting.Set(out, withValues(intsKey(at), in), timedTuple{At: at, Tuple: in})
}

func (d *deduper) fire(at int64, out *topology.Out[topology.Tuple]) error {
	var row topology.Row
	judged := 0
	for k, in := range d.waiting.Range(out, "", intsKey(at)) {
		if judged++; judged > tuplesAtOnce {
			out.SetTimer(timeOf(at))
			return nil
		}
		if d.waiting.Delete(out, k); d.repeats(in.At, out) {
			continue
		}
		if err := d.emitted.Set(out, intsKey(in.At), in.At); err != nil {
			return err
		}
		emitFields(row.Reset(), in.Tuple, d.fields, out)
		out.SetTimer(timeOf(in.At + 2*d.within))
	}
	if !out.InputEnded() { // otherwise a later run may have its repeats
		d.emitted.DeleteRange(out, "", intsKey(at-2*d.within+1), tuplesAtOnce)
	}
	return nil
}
