package window

import (
	"errors"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Totals says what is added up for each key, with no window.
type Totals struct {
	By     []string
	Fields []Field
	// Expiry, unless 0, is how long after its last tuple a key's totals are forgotten. Its next tuple then begins a new row.
	Expiry time.Duration
	// Exact is as in a Spec.
	Exact bool
}

// AddAggregate adds a bolt that keeps one row for each key: the fields of By, and then Fields.
// It revises that row at the end of each transaction that has changed it.
func AddAggregate(t *topology.Topology, id string, parallelism int, spec Totals, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	fields, names, err := newFieldList(spec.By, spec.Fields, "")
	if err != nil {
		return nil, err
	}
	a := aggregator{fields: fields, exact: spec.Exact && fields.mayApproximate(), expiry: int64(spec.Expiry), totals: topology.NewValue[running]("totals"),
		parts: topology.NewMap[partKey, part]("parts"), inputs: topology.NewArchive[topology.Tuple]("tuples")}
	fields.running = true
	fields.keepIn(a.totals)
	displayOf("aggregate", Spec{}, fields).keepIn(a.totals)
	if spec.Expiry != 0 {
		a.totals.Expiring(spec.Expiry)
	}
	return topology.AddBolt(t, id, parallelism, func() aggregator { return a }, inputs...).
		Outputs(names...).Typed(func(inputs []conf.Types) (conf.Types, error) { return resultTypes(inputs, spec.By, fields.all) }).
		Key(spec.By...).Keeps(topology.Uncopied(a.totals, a.parts, a.inputs)...).Stateless().TakesRevisions().Revises(conf.Always), nil
}

type aggregator struct {
	fields *fieldList
	exact  bool
	expiry int64
	totals *topology.Value[running]
	// The tuples are kept only if they revise or the totals must be exact, so that the totals can be made again.
	parts  *topology.Map[partKey, part]
	inputs *topology.Archive[topology.Tuple]
}

type running struct {
	Totals    []total            `gale:"t"`
	Published topology.Published `gale:"p"`
	// Swept means that nothing is left of the key's earlier totals.
	Swept bool `gale:"w" omit:"zero"`
	// Serial tells these totals from those of the key that have expired.
	Serial int64 `gale:"s"`
	// Unkept means that some tuple was added when none were kept, and Stale that the totals must be made again from the parts.
	Unkept bool `gale:"u" omit:"zero"`
	Stale  bool `gale:"x" omit:"zero"`
	// Settled has the totals of the tuples that can no longer be revised. No part has a time before Oldest.
	Settled []total `gale:"b" omit:"zero"`
	Oldest  int64   `gale:"o"`
}

var errUnkept = errors.New("it revises a row that was added up before the input could revise; swap with --drop-state to start again")

func (a aggregator) keeps(out *tupleOut) bool { return a.exact || out.InputRevises() }

func (a aggregator) Process(in topology.Tuple, out *tupleOut) error {
	_, existed := a.totals.Get(out)
	r, c := a.totals.Edit(out), out.Change()
	if !existed {
		r.Serial, r.Oldest = serial(), tuple.Timeless
	}
	out.SetTimer(afterInput)
	if a.keeps(out) && !r.Unkept {
		return a.addKept(r, in, &c, out)
	} else if c.Kind != topology.Added {
		return topology.Reject(errUnkept)
	}
	err := a.fields.add(&r.Totals, in)
	r.Unkept = r.Unkept || err == nil
	return err
}

func (a aggregator) Timer(at time.Time, out *tupleOut) (err error) {
	if !at.Equal(afterInput) {
		if _, lives := a.totals.Get(out); lives {
			a.awaitExpiry(out)
		} else if !a.sweep(0, out) {
			out.SetTimer(at)
		}
		return nil
	}
	r := a.totals.Edit(out)
	if a.keeps(out) {
		r.Swept = r.Swept || a.sweep(r.Serial, out)
		a.awaitExpiry(out)
	}
	a.refresh(r, out)
	var emit func() error
	if totals := r.Totals; totals != nil {
		if empty, approximate := a.fields.exactly(totals); approximate && a.exact && !r.Unkept && r.Settled == nil {
			for _, k := range a.partsOf(r, out) {
				empty = a.fold(empty, k, out)
			}
			totals = empty
		}
		emit = func() error { a.fields.emit(new(topology.Row), totals, out); return nil }
	}
	r.Published, err = out.Publish(topology.Result{Start: tuple.Timeless, End: tuple.Timeless, Part: r.Serial}, r.Published, emit)
	if r.Totals == nil {
		a.totals.Delete(out)
	}
	return err
}
