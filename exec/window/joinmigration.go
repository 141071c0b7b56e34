package window

import (
	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

// earlierJoin is the state in which 97d6fd0 kept a join's tuples. Nothing is added to it.
type earlierJoin struct {
	// counts is by a window's start, and has each side's. Kept is by start, side and number.
	counts *topology.Map[int64, [2]int64]
	kept   *topology.Map[[3]int64, topology.Tuple]
}

func newEarlierJoin() *earlierJoin {
	return &earlierJoin{topology.NewMap[int64, [2]int64]("windows"), topology.NewMap[[3]int64, topology.Tuple]("tuples")}
}

// migrate moves a window's tuples, if the earlier state has any, to rows.
func (j *join) migrate(start int64, out *tupleOut) (err error) {
	if j.earlier == nil {
		return nil
	}
	counts, _ := j.earlier.counts.Get(out, start)
	for side, count := range counts {
		for number := range count {
			at := [3]int64{start, int64(side), number}
			in, _ := j.earlier.kept.Get(out, at)
			row := joinRow{Side: side, At: start, ID: rowID(&topology.Change{})}
			if row.Tuple, err = tuple.ValueOf(in); err == nil {
				err = j.rows.Set(out, row.key(), row)
			}
			if err != nil {
				return err
			}
			j.earlier.kept.Delete(out, at)
		}
	}
	j.earlier.counts.Delete(out, start)
	return nil
}
