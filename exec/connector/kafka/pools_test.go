package kafka

import "testing"

func TestASlabIsLargeEnoughAndWastesAtMostAQuarter(t *testing.T) {
	var pool slabs[byte]
	for n := range 3000 {
		pool.put(make([]byte, n*7%3000))
		slab := pool.get(n)
		if len(slab) < n || cap(slab) > max(n+n/4, 4) {
			t.Fatalf("%d bytes were asked for, and %d of %d came", n, len(slab), cap(slab))
		}
		pool.put(slab)
	}
}
