package window

import (
	"cmp"
	"sync"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// AddJoin adds a bolt that pairs the tuples of two streams which have the same key and fall in the same tumbling window.
// When the window closes it emits each pair: start, end, the key, the left's other fields, and the right's. A name that
// both have, or start or end, gets its component's id and _ before it. As in SQL, a key with a null matches nothing.
func AddJoin(t *topology.Topology, id string, parallelism int, spec Spec, left, right Side, inputs ...topology.Input[topology.Tuple]) (*Bolt, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	if spec.Size == 0 || spec.Slide != 0 || spec.Zone != nil || spec.FromMonday {
		return nil, &conf.Problem{Key: "size", Message: "a join's windows tumble, and their size is a time of up to days"}
	}
	p, err := newPairing(spec.By, left, right)
	if err != nil {
		return nil, err
	}
	j := &join{pairing: p, size: int64(spec.Size),
		rows: topology.NewSortedMap[tuple.Value]("rows"), cursors: topology.NewMap[int64, cursor]("progress"), earlier: newEarlierJoin()}
	return p.declare(t, add(t, id, parallelism, &spec, j, inputs), &spec, j.states()[0], "start", "end"), nil
}

type join struct {
	pairing
	size int64
	// rows has, under a window's start, how many tuples it has had. After that come those, as maps, by side, spelling and number.
	rows *topology.SortedMap[tuple.Value]
	// cursors is by start, for a window that takes more than one step to emit.
	cursors *topology.Map[int64, cursor]
	earlier earlierJoin
}

// closing stands for the count of a window that has been partly emitted.
var closing tuple.Value

// buffers are lent to one call at a time, since a join's tasks all share it.
type buffers struct {
	row topology.Row
	// values is for a block of each side.
	values [2][]tuple.Value
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func valueOf(row *topology.Row) (tuple.Value, error) {
	encoded, err := row.Encoded()
	return tuple.New(nil, 0, string(encoded)).At(0), err
}

func (j *join) states() []topology.State {
	return []topology.State{j.earlier.counts, j.earlier.kept, j.rows, j.cursors}
}

func (j *join) add(in topology.Tuple, at int64, out *topology.Out[topology.Tuple]) (err error) {
	start := floorTo(at, j.size)
	side, err := j.sideOf(in)
	if err != nil {
		return err
	}
	if start+j.size <= out.Watermark().UnixNano() {
		return errLate
	}
	out.WithKey(out.Key(), func() { err = j.addTo(start, side, in, out) }) // a matching key is slow to work out, so do that once
	return err
}

func (j *join) addTo(start int64, side int, in topology.Tuple, out *topology.Out[topology.Tuple]) (err error) {
	window := timeKey(start)
	stored, open := j.rows.Get(out, window)
	count, takesMore := stored.Int()
	if !open {
		if count, err = j.migrate(start, out); err != nil {
			return err
		}
		out.SetTimer(timeOf(start + j.size))
	} else if !takesMore {
		return errLate
	}
	return j.keep(window, side, count, in, out)
}

// keep stores a window's next tuple.
func (j *join) keep(window topology.SortKey, side int, number int64, in topology.Tuple, out *topology.Out[topology.Tuple]) error {
	b := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(b)
	key := make([]tuple.Value, 0, 4)
	for _, field := range j.key {
		key = append(key, in.Field(field))
	}
	row, err := valueOf(b.row.Reset().Any(in))
	if err != nil {
		return err
	}
	count, _ := valueOf(b.row.Reset().Int(number + 1))
	at := spell(make(spelling, 0, 4), key).under(window.WithInts(int64(side))).WithInts(number)
	return cmp.Or(j.rows.Set(out, window, count), j.rows.Set(out, at, row))
}
