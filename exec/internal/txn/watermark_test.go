package txn

import (
	"testing"
	"time"

	"github.com/gale/gale/conf"
)

func TestARestoredWatermarkWaitsForItsSlowestPartitionUntilThatIsIdle(t *testing.T) {
	for _, partitions := range []int{2, mostSaved, 10_000} {
		before, b := NewWatermark(conf.EventTime{}, 1, Dawn), Barrier{Time: 1, Flags: Unended}
		for i := range partitions {
			b.Saw(uint64(i)+1<<63, int64(100+i))
		}
		passed := before.Advance(&b)
		saved := before.Save(nil)
		if len(saved) > 2<<10 {
			t.Errorf("%d partitions take %d bytes", partitions, len(saved))
		}
		w := NewWatermark(conf.EventTime{}, 1, passed)
		w.Restore(string(saved))
		fast := uint64(partitions-1) + 1<<63
		for second := range int64(7) {
			b := Barrier{Time: 1 + second*int64(time.Second), Flags: Unended, Latest: map[uint64]int64{fast: 50_000}}
			if due, idle := w.Advance(&b), second >= 5; idle && due != 50_000 || !idle && due != 100 {
				t.Errorf("with %d partitions, after %d s it is at %d", partitions, second, due)
			}
		}
	}
}
