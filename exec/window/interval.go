package window

import (
	"fmt"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// Interval says which tuples of two streams are near enough to be paired.
type Interval struct {
	Key []string
	// The right's time must be from From to To after the left's. Either may be negative.
	From, To time.Duration
	// Time, Lag and Idle are as in a Spec.
	Time      string
	Lag, Idle time.Duration
}

// AddIntervalJoin is AddJoin with an interval in place of windows, and so with no start and end.
// A left tuple's pairs are emitted once the watermark has passed its interval, so output is in the order of the left's times.
func AddIntervalJoin(t *topology.Topology, id string, parallelism int, in Interval, left, right Side, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if in.From > in.To || max(-in.From, in.To) > MaxSize/2 {
		return nil, &conf.Problem{Key: "within", Message: "within is [FROM, TO], in that order and within five years, such as [0s, 15m] or [-1m, 1m]"}
	}
	delay := max(in.To, 0) + time.Nanosecond
	spec := Spec{Size: max(delay, delay-in.From), Time: in.Time, Lag: in.Lag, Idle: in.Idle, By: in.Key}
	if err := spec.check(); err != nil {
		return nil, err
	}
	p, err := newPairing(in.Key, left, right)
	if err != nil {
		return nil, err
	}
	j := &intervalJoin{pairing: p, from: int64(in.From), to: int64(in.To), delays: [2]int64{int64(delay), int64(delay - in.From)},
		rows: topology.NewSortedMap[timedTuple]("rows"), cursor: topology.NewValue[intervalCursor]("cursor")}
	topology.Meaning(j.rows, "interval", fmt.Sprint(in.From, " to ", in.To))
	return p.declare(t, addTimed(t, id, parallelism, &spec, spec.Size, j, inputs), &spec, j.rows), nil
}

// intervalJoin keeps each tuple for its side's delay. A left one is then paired, and a right one has met every left that it could.
type intervalJoin struct {
	pairing
	from, to int64
	delays   [2]int64
	// rows is by side and time.
	rows   *topology.SortedMap[timedTuple]
	cursor *topology.Value[intervalCursor]
}

// intervalCursor is for a left tuple that takes more than one step to pair.
type intervalCursor struct {
	Left, Right []byte
	Matched     bool
}

func (j *intervalJoin) states() []topology.State { return []topology.State{j.rows, j.cursor} }

func (j *intervalJoin) add(in topology.Tuple, at int64, out *topology.Out[topology.Tuple]) error {
	side, err := j.sideOf(in)
	if err != nil {
		return err
	}
	firstNeeded := at + j.delays[0]
	if side == 1 {
		firstNeeded -= j.to
	}
	if firstNeeded <= out.Watermark().UnixNano() {
		return errLate
	}
	out.WithKey(out.Key(), func() { // a matching key is slow to work out, so do that once
		out.SetTimer(timeOf(at + j.delays[side]))
		err = j.rows.Set(out, intsKey(int64(side), at, serial()), timedTuple{At: at, Tuple: in})
	})
	return err
}

func (j *intervalJoin) fire(at int64, out *topology.Out[topology.Tuple]) error {
	allowed := tuplesAtOnce
	for side, delay := range j.delays {
		for k, in := range j.rows.Range(out, intsKey(int64(side)), intsKey(int64(side), at-delay+1)) {
			var pair [2][]tuple.Value
			pair[side] = j.valuesOf(side, in.Tuple)
			if side == 0 {
				var err error
				if in.Matched, err = j.pair(k, in.At, pair[0], &allowed, out); err != nil {
					return err
				}
			}
			if allowed--; allowed < 0 {
				out.SetTimer(timeOf(at))
				return nil
			}
			if j.rows.Delete(out, k); j.sides[side].Outer && !in.Matched {
				out.EmitRow(j.appendPair(new(topology.Row), pair))
			}
			j.cursor.Delete(out)
		}
	}
	return nil
}

// pair emits the pairs of a left tuple, and reports whether it has had any. It leaves a cursor if it uses up what is allowed.
func (j *intervalJoin) pair(left topology.SortKey, at int64, values []tuple.Value, allowed *int, out *topology.Out[topology.Tuple]) (bool, error) {
	key, end := values[:len(j.key)], intsKey(1, at+j.to+1)
	if slices.ContainsFunc(key, func(v tuple.Value) bool { return v.Kind() == tuple.Nil }) {
		return false, nil
	}
	next, matched := intsKey(1, at+j.from), false
	if c, found := j.cursor.Get(out); found && topology.SortKey(c.Left) == left {
		next, matched = topology.SortKey(c.Right), c.Matched
	}
	var row topology.Row
	for k, right := range j.rows.Range(out, next, end) {
		if *allowed <= 0 {
			end = k
			break
		}
		*allowed--
		others := j.valuesOf(1, right.Tuple)
		if otherKey := others[:len(key)]; !slices.Equal(key, otherKey) && !spell(nil, key).meets(spell(nil, otherKey)) {
			continue
		}
		out.EmitRow(j.appendPair(row.Reset(), [2][]tuple.Value{values, others}))
		if matched = true; j.sides[1].Outer && !right.Matched {
			right.Matched = true
			if err := j.rows.Set(out, k, right); err != nil {
				return false, err
			}
		}
	}
	if *allowed <= 0 {
		j.cursor.Set(out, intervalCursor{[]byte(left), []byte(end), matched})
	}
	return matched, nil
}

func (p *pairing) valuesOf(side int, in topology.Tuple) (values []tuple.Value) {
	for _, field := range slices.Concat(p.key, p.fields[side]) {
		values = append(values, in.Field(field))
	}
	return values
}
