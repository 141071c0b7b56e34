package lifecycle

import (
	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

// RejectedAgain counts the resent tuples that are among those stored since. A worker reports only that a resent
// tuple has finished, so a new record is matched to it by its bolt, its stream and its values.
func RejectedAgain(resent, since []rejects.Record) (count int) {
	type input struct{ bolt, source, stream string }
	// A stream's fields are those of the running version, so they are the same in all of its new records.
	fields, unmatched := map[input][]string{}, map[input]map[string]int{}
	for _, t := range since {
		in := input{t.Component, t.Source, t.Stream}
		if t.Fields == nil { // it was no input, but an emit that failed
			continue
		}
		if unmatched[in] == nil {
			fields[in], unmatched[in] = t.Fields, map[string]int{}
		}
		unmatched[in][valuesOf(t, fields[in])]++
	}
	for _, t := range resent {
		in := input{t.Component, t.Source, t.Stream}
		if values := valuesOf(t, fields[in]); unmatched[in][values] > 0 {
			unmatched[in][values]--
			count++
		}
	}
	return count
}

// valuesOf returns some of a tuple's fields as text, by name, since a stream may have lost or reordered fields.
func valuesOf(t rejects.Record, fields []string) string {
	stored := tuple.New(&tuple.Schema{Fields: t.Fields}, 0, string(t.Encoded))
	var values []byte
	for _, field := range fields {
		if stored.Has(field) {
			values = stored.Field(field).AppendJSON(values)
		}
		values = append(values, ',')
	}
	return string(values)
}
