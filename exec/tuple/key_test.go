package tuple

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unsafe"
)

func TestTextsHashedTogetherHashAsEachAlone(t *testing.T) {
	type row struct {
		N    int
		Text string
	}
	rows, random := make([]row, 1000), rand.New(rand.NewPCG(1, 2))
	for i := range rows {
		rows[i].Text = strings.Repeat(strconv.Itoa(random.Int()), 2)[:random.IntN(20)]
	}
	hashes := AppendTextHashes([]uint64{7}, unsafe.Pointer(&rows[0].Text), unsafe.Sizeof(rows[0]), len(rows))
	for i, r := range rows {
		if hashes[i+1] != HashText(r.Text) {
			t.Fatalf("the hash of %q differs", r.Text)
		}
	}
}
