package statesync

import (
	"reflect"
	"testing"
)

func FuzzAPageThatParsesCrossesTheWireUnchanged(f *testing.F) {
	f.Add(string((&Page{After: 1, Token: 300, Last: true, Changes: []Change{{ID: "a", Record: "b"}, {ID: "c", Removed: true}}}).Append(nil)))
	f.Fuzz(func(t *testing.T, encoded string) {
		first, err := ParsePage(encoded)
		if err != nil {
			return
		}
		if second, err := ParsePage(string(first.Append(nil))); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}
