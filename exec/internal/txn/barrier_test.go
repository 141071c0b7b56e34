package txn

import (
	"reflect"
	"testing"

	"github.com/gale/gale/exec/tuple"
)

func FuzzABarrierThatParsesCrossesTheWireUnchanged(f *testing.F) {
	f.Add(string((&Barrier{Attempt: 2, Number: 300, Time: -1, Behind: []uint64{7}, Latest: map[uint64]int64{7: -9}}).Append(nil)))
	f.Fuzz(func(t *testing.T, frame string) {
		first, err := ReadBarrier(&tuple.Reader{Rest: frame})
		if err != nil {
			return
		}
		if second, err := ReadBarrier(&tuple.Reader{Rest: string(first.Append(nil))}); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v became %+v, %v", first, second, err)
		}
	})
}
