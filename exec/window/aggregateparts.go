package window

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// An aggregate that keeps its tuples has them in the archive, in parts by the hour in which their windows end.
// Each part has totals of its own, which stand for its tuples once the archive has forgotten those.
type part struct {
	Totals []total `gale:"t"`
	// Stale means that they must be made again from the tuples.
	Stale bool `gale:"x"`
}

// partKey has the Serial of the key's totals, and the part's time in the archive.
type partKey struct{ Serial, At int64 }

// addKept applies a change to the totals, and to the tuple's part.
func (a aggregator) addKept(r *running, in topology.Tuple, c *topology.Change, out *tupleOut) (refusal error) {
	r.Stale = r.Stale || a.fields.lacksSome(r.Totals)
	k := partKey{r.Serial, tuple.Timeless}
	if c.ID != (tuple.Identity{}) && c.End != tuple.Timeless {
		k.At = ceilTo(c.End, int64(time.Hour))
	}
	if !a.exact && c.ID == (tuple.Identity{}) || k.At <= a.inputs.Horizon(out) {
		return a.settle(r, in, c)
	}
	if c.Kind != topology.Revoked {
		if refusal = a.fields.check(in); refusal != nil && c.Kind == topology.Added {
			return refusal
		}
	}
	id, stays := intsKey(r.Serial).WithText(rowID(c)), c.Kind != topology.Revoked && refusal == nil
	var old topology.Tuple
	var found bool
	if c.Kind != topology.Added {
		old, found = a.inputs.Get(out, k.At, id)
	}
	store := a.inputs.Set
	if c.Kind == topology.Added {
		store = a.inputs.Add
	}
	if !stays {
		a.inputs.Delete(out, k.At, id)
	} else if err := store(out, k.At, id, in); err != nil {
		return err
	}
	amend := func(totals *[]total, stale *bool) {
		*stale = *stale || a.fields.lacksSome(*totals) || found && !a.fields.remove(totals, old) || stays && a.fields.add(totals, in) != nil
	}
	p, _ := a.parts.Edit(out, k)
	amend(&p.Totals, &p.Stale)
	amend(&r.Totals, &r.Stale)
	p.Stale = p.Stale || !stays && !hasAny(a.tuplesOf(k, out))
	r.Stale, r.Oldest = r.Stale || p.Stale, min(r.Oldest, k.At)
	return refusal
}

// settle adds a tuple that is not kept: a plain one, or one that is behind the archive's horizon.
func (a aggregator) settle(r *running, in topology.Tuple, c *topology.Change) error {
	if c.Kind != topology.Added {
		return topology.Reject(fmt.Errorf("it revises a row of %s, and rows that old are no longer kept (see %s)", timeOf(c.End).Format(time.RFC3339Nano), conf.KeyArchive))
	}
	if err := a.fields.add(&r.Settled, in); err != nil {
		return err
	}
	return a.fields.add(&r.Totals, in)
}

func (a aggregator) tuplesOf(k partKey, out *tupleOut) iter.Seq2[topology.SortKey, topology.Tuple] {
	return a.inputs.Range(out, k.At, intsKey(k.Serial), intsKey(k.Serial).End())
}

// partsOf lists them oldest first.
func (a aggregator) partsOf(r *running, out *tupleOut) (keys []partKey) {
	for k := range a.parts.All(out) {
		if k.Serial == r.Serial {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, func(a, b partKey) int { return cmp.Compare(a.At, b.At) })
	return keys
}

// fold adds a part's tuples to some totals.
func (a aggregator) fold(totals []total, k partKey, out *tupleOut) []total {
	for _, in := range a.tuplesOf(k, out) {
		_ = a.fields.add(&totals, in) // it has been checked, unless an earlier version stored it
	}
	return totals
}

// refresh settles the parts whose tuples have been forgotten, and makes stale totals again.
func (a aggregator) refresh(r *running, out *tupleOut) {
	horizon := a.inputs.Horizon(out)
	if r.Unkept || !r.Stale && r.Oldest > horizon {
		return
	}
	var kept []total
	r.Oldest = tuple.Timeless
	for _, k := range a.partsOf(r, out) {
		p, _ := a.parts.Get(out, k)
		if k.At <= horizon {
			a.fields.merge(&r.Settled, p.Totals)
			a.parts.Delete(out, k)
			continue
		}
		if p.Stale || a.fields.lacksSome(p.Totals) {
			if p = (part{Totals: a.fold(nil, k, out)}); p.Totals == nil {
				a.parts.Delete(out, k)
				continue
			}
			a.parts.Set(out, k, p)
		}
		if r.Oldest = min(r.Oldest, k.At); r.Stale {
			a.fields.merge(&kept, p.Totals)
		}
	}
	if !r.Stale {
		return
	}
	r.Totals, r.Stale = nil, false
	for _, totals := range [][]total{r.Settled, kept} {
		if len(totals) > 0 {
			a.fields.merge(&r.Totals, totals)
		}
	}
}

// awaitExpiry sets a timer for after the key's totals would expire. Rounding keeps a key to a few such timers.
func (a aggregator) awaitExpiry(out *tupleOut) {
	if now, err := out.Time(); err == nil && a.expiry != 0 && a.expiry < int64(MaxSize) && !out.InputEnded() {
		out.SetTimer(timeOf(ceilTo(now.UnixNano()+a.expiry+1, a.expiry)))
	}
}

// sweep deletes what was kept for any totals but those with a serial, and reports whether it got through all of that.
func (a aggregator) sweep(spared int64, out *tupleOut) (done bool) {
	var expired []partKey
	for k := range a.parts.All(out) {
		if k.Serial != spared {
			expired = append(expired, k)
		}
	}
	allowed := tuplesAtOnce
	for _, k := range expired {
		if k.At > a.inputs.Horizon(out) {
			for id := range a.tuplesOf(k, out) {
				if allowed--; allowed < 0 {
					return false
				}
				a.inputs.Delete(out, k.At, id)
			}
		}
		a.parts.Delete(out, k)
	}
	return true
}
