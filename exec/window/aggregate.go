package window

import (
	"errors"
	"iter"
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
	a := aggregator{fields, spec.Exact && fields.mayApproximate(), topology.NewValue[running]("totals"), topology.NewSortedMap[topology.Tuple]("inputs")}
	fields.running = true
	fields.keepIn(a.totals)
	if spec.Expiry != 0 {
		a.totals.Expiring(spec.Expiry)
	}
	return topology.AddBolt(t, id, parallelism, func() aggregator { return a }, inputs...).
		Outputs(names...).Typed(func(inputs []conf.Types) (conf.Types, error) { return resultTypes(inputs, spec.By, fields.all) }).
		Key(spec.By...).Keeps(topology.Uncopied(a.totals, a.inputs)...).Stateless().TakesRevisions().Revises(conf.Always), nil
}

type aggregator struct {
	fields *fieldList
	exact  bool
	totals *topology.Value[running]
	// inputs is kept only if they revise or the totals must be exact, so that the totals can be made again. It is by the totals' serial, and then by id.
	inputs *topology.SortedMap[topology.Tuple]
}

type running struct {
	Totals    []total            `gale:"t"`
	Published topology.Published `gale:"p"`
	// Serial tells these totals from those of the key that have expired.
	Serial int64 `gale:"s"`
	// Unkept means that some tuple is not in inputs, and Stale that the totals must be made again from those.
	Unkept bool `gale:"u"`
	Stale  bool `gale:"x"`
}

var errUnkept = errors.New("it revises a row that was added up before the input could revise; swap with --drop-state to start again")

func (a aggregator) Process(in topology.Tuple, out *tupleOut) (err error) {
	_, existed := a.totals.Get(out)
	r, c := a.totals.Edit(out), out.Change()
	if !existed {
		r.Serial = serial()
		a.inputs.DeleteRange(out, "", topology.SortKey("").End(), tuplesAtOnce)
	}
	out.SetTimer(afterInput)
	keeps := a.exact || out.InputRevises()
	r.Stale = r.Stale || keeps && !r.Unkept && a.fields.lacksSome(r.Totals)
	switch {
	case c.Kind == topology.Added:
		if err = a.fields.add(&r.Totals, in); err != nil || !keeps {
			r.Unkept = r.Unkept || err == nil
			return err
		}
	case r.Unkept:
		return topology.Reject(errUnkept)
	case c.Kind == topology.Replaced:
		err = a.fields.add(new([]total), in)
	}
	k := intsKey(r.Serial).WithText(rowID(&c))
	if c.Kind != topology.Added && !r.Stale {
		old, found := a.inputs.Get(out, k)
		r.Stale = err != nil || found && !a.fields.remove(&r.Totals, old) || c.Kind == topology.Replaced && a.fields.add(&r.Totals, in) != nil
	}
	if c.Kind == topology.Revoked || err != nil {
		a.inputs.Delete(out, k)
		r.Stale = r.Stale || !hasAny(a.inputsOf(r, out))
		return err
	}
	return a.inputs.Set(out, k, in)
}

func (a aggregator) inputsOf(r *running, out *tupleOut) iter.Seq2[topology.SortKey, topology.Tuple] {
	return a.inputs.Range(out, intsKey(r.Serial), intsKey(r.Serial).End())
}

func (a aggregator) Timer(_ time.Time, out *tupleOut) (err error) {
	r := a.totals.Edit(out)
	if r.Stale {
		r.Totals, r.Stale = a.fold(nil, r, out), false
	}
	var emit func() error
	if totals := r.Totals; totals != nil {
		if empty, approximate := a.fields.exactly(totals); approximate && a.exact && !r.Unkept {
			totals = a.fold(empty, r, out)
		}
		emit = func() error { a.fields.emit(new(topology.Row), totals, out); return nil }
	}
	r.Published, err = out.Publish(topology.Result{Start: tuple.Timeless, End: tuple.Timeless, Part: r.Serial}, r.Published, emit)
	if r.Totals == nil {
		a.totals.Delete(out)
	}
	return err
}

// fold adds the key's tuples to some totals.
func (a aggregator) fold(totals []total, r *running, out *tupleOut) []total {
	for _, in := range a.inputsOf(r, out) {
		_ = a.fields.add(&totals, in) // it has been checked, unless an earlier version stored it
	}
	return totals
}
