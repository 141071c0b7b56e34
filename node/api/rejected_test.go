package api

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/gale/gale/exec/rejects"
)

func TestAListingIsDecodedWholeOrNotAtAll(t *testing.T) {
	want := RejectedTuples{Tuples: []rejects.Record{{ID: "a", Tuple: []byte(`{"warnings":1}`)}, {ID: "b", Tuple: []byte("{}")}}, Earlier: 3, Warnings: []string{"tuples"}}
	answer, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	for cut := range len(answer) + 1 {
		got := RejectedTuples{Earlier: want.Earlier}
		got.Warnings, err = decodeRejected(json.NewDecoder(bytes.NewReader(answer[:cut])), func(r rejects.Record) { got.Tuples = append(got.Tuples, r) })
		if whole := cut == len(answer); whole != (err == nil) || whole && !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v and %v", answer[:cut], got, err)
		}
	}
}
