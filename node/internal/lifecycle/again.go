package lifecycle

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"github.com/gale/gale/exec/rejects"
	"github.com/gale/gale/exec/tuple"
)

var fingerprintSeed = maphash.MakeSeed()

type input struct{ bolt, source, stream string }

// Fingerprint stands for a rejected tuple within one process. It has a hash in place of each value, so it is small.
type Fingerprint struct {
	input
	id     string
	fields []string
	hashes []uint64
}

// Fingerprints returns one for each record.
func Fingerprints(tuples ...rejects.Record) (prints []Fingerprint) {
	var text []byte
	for _, t := range tuples {
		f := Fingerprint{input: input{t.Component, t.Source, t.Stream}, id: t.ID, fields: t.Fields}
		stored := tuple.New(&tuple.Schema{Fields: t.Fields}, 0, string(t.Encoded))
		for _, field := range t.Fields {
			text = stored.Field(field).AppendJSON(text[:0])
			f.hashes = append(f.hashes, maphash.Bytes(fingerprintSeed, text))
		}
		prints = append(prints, f)
	}
	return prints
}

// RejectedAgain returns the ids of the resent tuples that are among those stored since. A worker reports only that a resent
// tuple has finished, so a new record is matched to it by its bolt, its stream and its values.
func RejectedAgain(resent, since []Fingerprint) (ids []string) {
	// A stream's fields are those of the running version, so they are the same in all of its new records.
	fields, unmatched := map[input][]string{}, map[input]map[string]int{}
	for _, f := range since {
		if f.fields == nil { // it was no input, but an emit that failed
			continue
		}
		if unmatched[f.input] == nil {
			fields[f.input], unmatched[f.input] = f.fields, map[string]int{}
		}
		unmatched[f.input][f.key(fields[f.input])]++
	}
	for _, f := range resent {
		if key := f.key(fields[f.input]); unmatched[f.input][key] > 0 {
			unmatched[f.input][key]--
			ids = append(ids, f.id)
		}
	}
	return ids
}

// key joins the hashes of some fields, by name, since a stream may have lost or reordered fields.
func (f Fingerprint) key(fields []string) string {
	var key []byte
	for _, field := range fields {
		var hash uint64
		if i := slices.Index(f.fields, field); i >= 0 {
			hash = f.hashes[i]
		}
		key = binary.LittleEndian.AppendUint64(key, hash)
	}
	return string(key)
}
