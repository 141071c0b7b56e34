package relation

import (
	"fmt"

	"github.com/gale/gale/exec/query/internal/datum"
	"github.com/gale/gale/exec/tuple"
)

// Item takes a value for each term, and then one for Collect. It gives bytes: a sort key, and that last value.
// Values that the terms do not tell apart are in their own order, so that of their arrival does not matter.
func (o Order) Item(arguments []datum.Datum) datum.Datum {
	var key []byte
	for i, t := range o {
		key = arguments[i].AppendSortKey(key, t.Descending, t.NullsFirst)
	}
	value := &arguments[len(o)]
	key = value.AppendSortKey(key, false, false)
	encoded := value.Value().Encoded()
	return datum.OfAny(append(tuple.AppendText(nil, string(withHash(bounded(tuple.SortKey(key)), encoded))), encoded...))
}

func splitItem(item *datum.Datum) (key tuple.SortKey, value string) {
	text, _ := item.Value().Text()
	r := tuple.Reader{Rest: text}
	return tuple.SortKey(r.Text()), r.Rest
}

// collected reads all the values of one of a group's aggregates.
func (g *group) collected(aggregate int, out *out) (array datum.Datum, _ error) {
	var values []tuple.Value
	taken := map[string]bool{}
	size, all := 0, tuple.SortKey("").WithInts(int64(aggregate))
	for _, c := range g.candidates.Range(out, all, all.End()) {
		value, _ := tuple.Cut(c.Value)
		if g.aggregates[aggregate].Distinct { // equal values that are written differently, as 1.5 and 1.50, are each a candidate
			canonical := value.Canonical()
			if taken[canonical] {
				continue
			}
			taken[canonical] = true
		}
		if size += int(c.Copies) * len(c.Value); size > tuple.MaxSize/2 {
			return array, fmt.Errorf("the values of one group are more than the limit of %d MiB", tuple.MaxSize/2>>20)
		}
		for range c.Copies {
			values = append(values, value)
		}
	}
	if values == nil {
		return array, nil
	}
	err := datum.Try(func() { array = datum.OfAny(values) })
	return array, err
}
