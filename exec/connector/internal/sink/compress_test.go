package sink

import (
	"testing"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

func TestABundleIsReadWhetherOrNotItWasCompressed(t *testing.T) {
	const count = 5000
	var bundle topology.Bundle
	schema := &tuple.Schema{Fields: []string{"n", "text"}}
	for n := range int64(count) {
		encoded, _ := new(tuple.Row).Int(n).Text("much the same in each of them").Encoded()
		bundle.Add(tuple.New(schema, 0, string(encoded)))
	}
	plain := bundle.Take()
	compressed := compress(plain)
	if _, err := topology.Unbundle(compressed); err == nil || len(compressed) > len(plain)/2 {
		t.Errorf("%d bytes became %d, which an earlier version reads with the error %v", len(plain), len(compressed), err)
	}
	for _, prepared := range [][]byte{plain, compressed} {
		if tuples, err := unbundle(prepared); err != nil || len(tuples) != count || tuples[count-1].Get("n") != int64(count-1) {
			t.Errorf("%d tuples, %v", len(tuples), err)
		}
	}
}
