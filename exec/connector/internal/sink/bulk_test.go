package sink

import (
	"bytes"
	"testing"

	"github.com/gale/gale/exec/topology"
	"github.com/gale/gale/exec/tuple"
)

func bundleOf(first, count int64) []byte {
	var bundle topology.Bundle
	schema := &tuple.Schema{Fields: []string{"n", "text"}}
	for n := range count {
		encoded, _ := new(tuple.Row).Int(first + n).Text("much the same in each of them").Encoded()
		bundle.Add(tuple.New(schema, 0, string(encoded)))
	}
	return bundle.Take()
}

func TestABundleComesBackWhetherItWasKeptCompressedOrNeither(t *testing.T) {
	var packer bulk
	var bundles, stored [][]byte
	for i := range int64(80) { // more than are kept
		bundle := bundleOf(i<<32, []int64{10, 50_000, 50_000}[i%3])
		bundles, stored = append(bundles, bytes.Clone(bundle)), append(stored, packer.pack(bundle))
	}
	if _, err := topology.Unbundle(stored[1]); err == nil || len(stored[1]) > len(bundles[1])/2 {
		t.Errorf("%d bytes became %d, which an earlier version reads with the error %v", len(bundles[1]), len(stored[1]), err)
	}
	if packer.size > mostKept || len(packer.kept) == 0 {
		t.Errorf("it keeps %d bundles in %d bytes", len(packer.kept), packer.size)
	}
	for _, reader := range []*bulk{&packer, {}} {
		for i, prepared := range stored {
			bundle, spare, err := reader.unpack(prepared)
			if err != nil || !bytes.Equal(bundle, bundles[i]) {
				t.Fatalf("bundle %d differs: %v", i, err)
			}
			if spare {
				clear(bundle)
				recycle(bundle)
			}
		}
		if reader.size != 0 {
			t.Errorf("%d bytes are still kept", reader.size)
		}
	}
}
