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
		return addDedupeByArrival(t, id, parallelism, d, fields, inputs).Outputs(fields...).Passes(fields, nil).TakesRevisions(), nil
	}
	kind := &deduper{history: newHistory[int64](), within: int64(d.Within), fields: fields,
		waiting: topology.NewSortedMap[timedTuple]("waiting"), emitted: topology.NewSortedMap[int64]("emitted")}
	displayOf("dedupe", Spec{Size: d.Within}, nil).keepIn(kind.waiting)
	return addTimed(t, id, parallelism, &spec, d.Within, kind, inputs).TimerField(spec.Time).Outputs(fields...).Passes(fields, nil).TakesRevisions(), nil
}

func addDedupeByArrival(t *topology.Topology, id string, parallelism int, d Dedupe, fields []string, inputs []topology.Input[topology.Tuple]) *Bolt {
	latest := topology.NewValue[bool]("seen")
	if d.Within > 0 {
		latest.Expiring(d.Within)
	}
	return topology.AddBolt(t, id, parallelism, func() firsts { return firsts{latest, fields} }, inputs...).Key(d.By...).Keeps(latest).Stateless()
}

// firsts is the bolt that goes by arrival.
type firsts struct {
	seen   *topology.Value[bool]
	fields []string
}

func (f firsts) isFirst(out *tupleOut) bool {
	_, seen := f.seen.Get(out)
	if !seen {
		f.seen.Set(out, true)
	}
	return !seen
}

func (f firsts) Process(in topology.Tuple, out *tupleOut) error {
	if out.Change().Kind != topology.Revoked && f.isFirst(out) {
		emitFields(new(topology.Row), in, f.fields, out)
	}
	return nil
}

// deduper judges each tuple once the watermark has passed it, against the times of those that it has emitted.
// Those go to the archive once only a straggler could repeat them.
type deduper struct {
	history[int64]
	within  int64
	fields  []string
	waiting *topology.SortedMap[timedTuple]
	emitted *topology.SortedMap[int64]
}

func (d *deduper) states() []topology.State {
	return []topology.State{d.waiting, d.emitted, d.archive, d.reopened}
}

func (d *deduper) archiveTime(at int64) int64 { return ceilTo(at+d.within, d.within) }

func (d *deduper) repeats(at int64, out *tupleOut) bool {
	from, to := intsKey(at-d.within+1), intsKey(at+d.within)
	if hasAny(d.emitted.Range(out, from, to)) {
		return true
	}
	for archived := d.archiveTime(at - d.within + 1); d.isReopened(out, at+1) && archived <= d.archiveTime(at+d.within-1); archived += d.within {
		if hasAny(d.archive.Range(out, archived, from, to)) {
			return true
		}
	}
	return false
}

func (d *deduper) add(in topology.Tuple, at int64, out *tupleOut) error {
	c := out.Change()
	if c.Retracts() {
		was := withHash(intsKey(at), c.Previous)
		d.waiting.DeleteRange(out, was, was.End(), 1)
	}
	if c.Kind == topology.Revoked || d.repeats(at, out) {
		return nil
	}
	straggler, err := d.judge(out, at+1, at+d.within+1)
	if err != nil {
		return err
	} else if straggler {
		d.reopen(out, at+1)
	}
	out.SetTimer(timeOf(at + 1))
	return d.waiting.Set(out, withHash(intsKey(at), in).WithInts(serial()), timedTuple{At: at, Tuple: in})
}

func (d *deduper) fire(at int64, out *tupleOut) error {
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
		out.SetTimer(timeOf(in.At + d.within))
	}
	for k, emitted := range d.emitted.Range(out, "", intsKey(at-d.within+1)) {
		d.emitted.Delete(out, k)
		d.keep(out, d.archiveTime(emitted), k, emitted, true)
	}
	d.fired(out, at)
	return nil
}
