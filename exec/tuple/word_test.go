package tuple

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func TestAPlainStructEncodesAsItsValuesDo(t *testing.T) {
	type plain struct {
		A  string
		N  int64
		B  string
		I  int16
		U  uint32
		F  float32
		OK bool
	}
	encoder, err := NewEncoder[plain]()
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, -1, rapid.SampledFrom([]int{17, 140}).Draw(t, "longest"))
		v := plain{text.Draw(t, "a"), rapid.Int64().Draw(t, "n"), text.Draw(t, "b"), rapid.Int16().Draw(t, "i"), rapid.Uint32().Draw(t, "u"),
			rapid.Float32().Draw(t, "f"), rapid.Bool().Draw(t, "ok")}
		want, _ := new(Row).Any(v.A).Any(v.N).Any(v.B).Any(v.I).Any(v.U).Any(v.F).Any(v.OK).Encoded()
		if got := encoder.Plain().Append(nil, unsafe.Pointer(&v)); !bytes.Equal(got, want) {
			t.Fatalf("appended %x, want %x", got, want)
		}
	})
}

func TestLikeWordsSpreadEvenlyOverKeyGroups(t *testing.T) {
	const keys, parts = 64_000, 16
	for _, format := range []string{"%04x", "u%d", "user-%d", "%016d", "%d.example"} {
		var shares [parts]int
		for i := range keys {
			shares[KeyGroup(HashText(fmt.Sprintf(format, i)))*parts/KeyGroups]++
		}
		for _, share := range shares {
			if share < keys/parts*93/100 || share > keys/parts*107/100 {
				t.Fatalf("%s: %v", format, shares)
			}
		}
	}
}

func TestEveryByteOfAWordCounts(t *testing.T) {
	seen := map[uint64]string{}
	for length := 1; length <= 18; length++ {
		for at := range length + 1 {
			word := (strings.Repeat("a", at) + "b" + strings.Repeat("a", length))[:length]
			if other, ok := seen[HashText(word)]; ok {
				t.Fatalf("%q and %q hash alike", word, other)
			}
			seen[HashText(word)] = word
		}
	}
}
