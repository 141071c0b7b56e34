package window

import "github.com/gale/gale/exec/topology"

// earlierJoin is the state in which 97d6fd0 kept a join's tuples. Nothing is added to it.
type earlierJoin struct {
	// counts is by a window's start, and has each side's. Kept is by start, side and number.
	counts *topology.Map[int64, [2]int64]
	kept   *topology.Map[[3]int64, topology.Tuple]
}

func newEarlierJoin() earlierJoin {
	return earlierJoin{topology.NewMap[int64, [2]int64]("windows"), topology.NewMap[[3]int64, topology.Tuple]("tuples")}
}

// migrate moves a window's tuples, if the earlier state has any, to rows. It returns their number.
func (j *join) migrate(start int64, out *topology.Out[topology.Tuple]) (moved int64, _ error) {
	counts, ok := j.earlier.counts.Get(out, start)
	if !ok {
		return 0, nil
	}
	for side, count := range counts {
		for number := range count {
			at := [3]int64{start, int64(side), number}
			in, _ := j.earlier.kept.Get(out, at)
			if err := j.keep(timeKey(start), side, moved, in, out); err != nil {
				return moved, err
			}
			j.earlier.kept.Delete(out, at)
			moved++
		}
	}
	j.earlier.counts.Delete(out, start)
	return moved, nil
}
