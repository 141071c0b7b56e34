package view_test

import (
	"testing"

	"github.com/gale/gale/exec/internal/view"
)

func TestAViewIsWhatACopyWouldBe(t *testing.T) {
	for _, b := range [][]byte{nil, {}, []byte("text\x00\xff")[1:]} {
		if got := view.String(b); got != string(b) || string(view.Bytes(got)) != string(b) {
			t.Errorf("%q is seen as %q", b, got)
		}
	}
}
