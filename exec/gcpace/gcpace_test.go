package gcpace

import "testing"

func TestTheHeapGrowsByWhatACollectionCosts(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		heap
		want int
	}{
		"small and quiet":     {heap{live: 2 * mib, scanned: mib}, 100},
		"small, much garbage": {heap{live: 8 * mib, scanned: mib, garbage: 1000 * mib}, 400},
		"large, of pointers":  {heap{live: 500 * mib, scanned: 520 * mib}, 100},
		"large, of buffers":   {heap{live: 160 * mib, scanned: 4 * mib, garbage: 1000 * mib}, 20},
	} {
		if got := c.percent(); got != c.want {
			t.Errorf("%s: %d%%, want %d%%", name, got, c.want)
		}
	}
}
